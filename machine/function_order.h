// Puts functions near those that call them, where a near call is shorter.
//
//   main:   jal   helper      4 bytes         main:   c.jal helper      2 bytes
//   other:  (3 KB)                      ->    helper: ...
//   helper: ...                               other:  (3 KB)
//
// No instruction changes here. The linker or the assembler takes the short form.
#pragma once

#include "machine/arch/instructions.h"

namespace optswarm::machine {

/// Orders runs of functions, each of which stays together.
std::vector<Functions> arranged(const std::vector<Functions>& runs);

/// The same for single functions, which then stand in that order in their module.
void order_functions(const Functions& functions);

/// Moves `functions`, which are in their module's order, into another.
void put_in_order(const Functions& functions, const Functions& ordered);

}  // namespace optswarm::machine
