#pragma once

#include "worker/machine/instructions.h"

namespace optswarm::machine {

/// Puts runs of functions near those that call them, where that makes the calls shorter.
std::vector<Functions> arranged(const std::vector<Functions>& runs);

/// The same for single functions, which then stand in that order in their module.
void order_functions(const Functions& functions);

/// Moves `functions`, which are in their module's order, into another.
void put_in_order(const Functions& functions, const Functions& ordered);

}  // namespace optswarm::machine
