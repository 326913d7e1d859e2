#pragma once

#include <functional>

#include "worker/episodes/judge.h"

namespace optswarm {

/// Shortens and builds the first candidate, and hands it and the others to `emit` as finalists.
/// For run times, it measures the first few again instead, unless they have raced.
void make_shortlist(Judge& judge, const pb::Shortlist& task,
                    const std::function<void(pb::Finalist)>& emit);

}  // namespace optswarm
