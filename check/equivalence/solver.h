// Proves a Claim for all inputs, with Z3.
#pragma once

#include "check/equivalence/claim.h"

namespace optswarm::equivalence {

/// It remembers its answers, whichever registers a claim names.
bool holds(const Claim& claim);

/// For a claim that is well formed and does not hold: an input that shows it, if there is one.
std::optional<Input> counterexample(const Claim& claim);

}  // namespace optswarm::equivalence
