#pragma once

#include <optional>

#include "worker/episodes/judge.h"

namespace optswarm {

/// The unfinished survey that Prepare.head_start names, if the first round has one there. Module
/// passes need nothing of the baseline unless it keeps functions, so they can run beside it.
std::optional<pb::Outcome> make_head_start(Judge& judge, const pb::Prepare& task);

}  // namespace optswarm
