#pragma once

// Planners index the catalog and add scores up without looking, so what a worker sends is checked
// here first. Each function throws an Error that says what is wrong.

#include "proto/cluster.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Ten years: no time in a message may be longer.
inline constexpr uint64_t kLongestMs = uint64_t{3650} * 86'400'000;

void check_sound(const pb::Prepared& prepared);
void check_sound(const pb::LeaseResult& result, const pb::Catalog& catalog);
/// Unless it crashed, a slice answers for as many functions as it was given.
void check_slice(const pb::Outcome& outcome, int64_t functions);

}  // namespace optswarm
