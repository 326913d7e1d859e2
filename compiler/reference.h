// What the emulator needs of a winner's IR to have a reference to run it against.
#pragma once

#include <llvm/IR/Module.h>

namespace optswarm {

/// Removes each attribute that steers the code generator or asks for a pass of ours.
void drop_choices(llvm::Module& module);

/// Has the machine code show where the IR is undefined, so that a run which gets there is not
/// compared. What cannot be reached traps, an undefined value is read from emulator::kUnsetAddress,
/// and each variable on the stack lies between two words of emulator::kStackFence.
void mark_what_is_undefined(llvm::Module& module);

}  // namespace optswarm
