// How long before the end of its time a search has to stop.
#pragma once

#include "proto/search.pb.h"
#include "proto/versions.h"
#include "system/units.h"

namespace optswarm {

/// From a search's last episode to its checked result, without the time for shortening. With
/// `at_once`, the winner's two builds share the checks. `latest_build` is 0 if there has been none.
Millis time_to_close(const pb::Survey& survey, const pb::SearchOptions& options, bool at_once,
                     Millis latest_build);

/// By how much a job may miss its time.
Millis tolerance_of(Millis budget);

}  // namespace optswarm
