#pragma once

#include <cstdint>

namespace optswarm {

/// The score of what must not win. Sums of it do not overflow.
inline constexpr int64_t kInvalidScore = int64_t{1} << 40;

/// Added to the score of what breaks a guard. Unlike an invalid score, it leaves the rest of a plan
/// comparable, so that a search can find the way back.
inline constexpr int64_t kPenalty = int64_t{1} << 24;

}  // namespace optswarm
