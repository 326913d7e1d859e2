// Moves runs of instructions that repeat into stubs.
//
//   f: mv  a0, s0      g: mv  a0, s0           f: jal stub      stub: mv a0, s0
//      li  a1, 1          li  a1, 1     ->     g: jal stub            li a1, 1
//      jal put            jal put                                     j  put
//
// That is right where the registers that the way in overwrites hold nothing, and the stub leaves
// its return address alone. LLVM's own outliner counts x86's instructions and not their bytes,
// takes a RISC-V call for eight bytes where the linker leaves two or four, and on those targets
// takes no run that ends in a call.
#pragma once

#include "machine/stubs.h"

namespace optswarm::machine {

/// The functions must be in the order of the file. Returns whether it made any stub.
bool outline(const Functions& functions, Stubs& stubs);

}  // namespace optswarm::machine
