// Tells the emulator how a module's functions take their arguments and give their results.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include "check/emulator/abi.h"

namespace optswarm {

/// For each function that the module defines or declares. Its conventions must be settled.
emulator::Signatures signatures_of(const llvm::Module& module, const llvm::TargetMachine& machine);

}  // namespace optswarm
