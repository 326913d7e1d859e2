// Holds the prologue and the epilogues that LLVM makes to what our choices rely on. LLVM does not
// expect an argument in a preserved register, and libgcc's shared prologue knows nothing of
// reserved registers or shadow stacks.
#pragma once

#include <llvm/IR/Module.h>

#include "check/proof/code.h"

namespace optswarm::proof {

/// The registers that any function of the module was told to leave alone.
Units reserved_by_user(const llvm::Module& module, const Target& target);

/// `before` has no frame yet. Throws Error with the reason if the proof fails.
void prove_frame(const Code& before, const Code& after, const Units& reserved_by_user);

}  // namespace optswarm::proof
