#pragma once

#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Whether a job runs a command of the user's, which a worker does only with --allow-exec.
inline bool runs_commands(const pb::SearchOptions& options) {
  return !options.check().empty() || !options.run().empty() ||
         !options.shipping().command().empty();
}

}  // namespace optswarm
