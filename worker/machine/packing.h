// Thumb functions that share one section. There the assembler can make a jump from one to another
// two bytes long, which the linker never does.
#pragma once

#include <llvm/IR/Module.h>

#include "worker/machine/instructions.h"

namespace optswarm::machine {

/// The linker keeps a section whole, and drops only after LTO what dead native code asked for. So
/// this admits only what is needed by the exported symbol that needs most, such as `main`.
void admit_to_packing(llvm::Module& module);

/// Whether it goes into that section. Null does not.
bool is_packed(const llvm::Function* function);

/// Comes after the constants have their places. Shortens the jumps among the packed functions, and
/// returns all in the order in which they have to be printed.
Functions pack(const Functions& functions);

}  // namespace optswarm::machine
