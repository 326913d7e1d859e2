// Registers that the user keeps for a purpose of their own, as with -ffixed-x18.
//
// The flag belongs to one unit, but the register to the program. A unit without the flag may never
// touch the register in the stock link, so no choice of ours may make it do so.
#pragma once

#include <llvm/IR/Module.h>

#include "machine/arch/architecture.h"

namespace optswarm::machine {

/// Those that any function of the module reserves, and those that cannot be used without them.
RegisterNames reserved_registers(const llvm::Module& module);

/// Comes before the code generator. Reserves them in each function that carries a choice of ours,
/// and takes a library's shared prologues from those that they would break.
void settle_features(llvm::Module& module);

}  // namespace optswarm::machine
