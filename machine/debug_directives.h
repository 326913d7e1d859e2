// With -g, LLVM puts directives for the unwinder among a function's instructions. Its own outliner
// and its scheduler stop at them, and shared frames count their bytes, so the code would differ
// from that without -g. They are dropped: a link's .debug_frame is written anew from its code.
#pragma once

#include <llvm/CodeGen/MachineFunctionPass.h>

namespace optswarm::machine {

/// Comes after the prologue is made. It leaves alone a function with an unwind table or no choices.
llvm::Pass* drop_debug_directives();

}  // namespace optswarm::machine
