#pragma once

#include "worker/machine/stubs.h"

namespace optswarm::machine {

/// Moves runs of instructions that repeat into stubs. LLVM's own outliner counts x86's instructions
/// and not their bytes, takes a RISC-V call for eight bytes where the linker leaves two or four,
/// and on those targets takes no run that ends in a call. The functions must be in the order of the
/// file. Returns whether it made any stub.
bool outline(const Functions& functions, Stubs& stubs);

}  // namespace optswarm::machine
