// Loops such as this one make an atomic operation of two accesses:
//
//   retry: lr.w  a2, (a0)
//          add   a3, a2, a1
//          sc.w  a3, a3, (a0)
//          bnez  a3, retry
//
// RISC-V and Arm promise that the store succeeds in the end only if the loop is short and has no
// call in it.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include "machine/arch/instructions.h"

namespace optswarm::machine {

using Blocks = llvm::DenseSet<const llvm::MachineBasicBlock*>;

/// The blocks with such a load or store, and those on the way from the one to the other.
Blocks blocks_of_atomic_loops(const llvm::MachineFunction& function);

}  // namespace optswarm::machine
