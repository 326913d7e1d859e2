// LLVM installs no header of a back end, so our passes know its opcodes, registers and features by
// name. A guard that looks for a name which LLVM lacks would find nothing, and let all pass.
#pragma once

#include "machine/arch/architecture.h"

namespace optswarm::machine {

/// Throws Error if the machine's back end lacks one, so no pass of LLVM's may be running.
void require_names(const llvm::TargetMachine& machine, const Names& names);
/// The same for its architecture's names, if it has one. It looks only once.
void require_names(const llvm::TargetMachine& machine);

}  // namespace optswarm::machine
