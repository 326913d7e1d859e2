// Times several programs in turns, and stops timing those that have lost.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Runs an entrant once, and gives its time; nothing if it failed.
using Lap = std::function<std::optional<double>(size_t entrant)>;

/// Measures entrants against the first in up to about `runs` runs. It ends sooner if the winner is
/// clear, or if `stop` says so.
std::vector<pb::Placing> race(size_t entrants, uint32_t runs, const Lap& lap,
                              const std::function<bool()>& stop);

}  // namespace optswarm
