// Registers that the user keeps for a purpose of their own, as with -ffixed-x18.
//
// The flag belongs to one unit, but the register to the program. A unit without the flag may never
// touch the register in the stock link, so no choice of ours may make it do so. With x18 reserved
// in another unit, and libgcc's shared prologues chosen:
//
//   f: jal  t0, __riscv_save_4          f: addi sp, sp, -32
//      mv   s2, a0               ->        sw   s3, 12(sp)
//                                          mv   s3, a0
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
