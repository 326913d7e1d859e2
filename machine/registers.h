// Deals the registers out anew, after the allocator has decided what lives in one, so that more
// instructions take their short form and more copies vanish.
//
//   ldr.w r12, [r0]           ldr  r1, [r0]
//   add.w r12, r12, #1   ->   adds r1, #1
//   str.w r12, [r0]           str  r1, [r0]
//
// Two values that live at once never get the same register.
#pragma once

#include <llvm/CodeGen/LiveIntervals.h>
#include <llvm/CodeGen/LiveRegMatrix.h>
#include <llvm/CodeGen/VirtRegMap.h>

namespace optswarm::machine {

/// It uses no further register that the function would have to save.
void choose_registers(llvm::MachineFunction& function, llvm::LiveIntervals& intervals,
                      llvm::VirtRegMap& map, llvm::LiveRegMatrix& matrix);

}  // namespace optswarm::machine
