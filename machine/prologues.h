// A prologue overwrites some registers without asking: t1 in `__riscv_save_N`, and t1, t2 or r11 in
// a loop that probes the stack. They are free on entry. But LLVM moves a prologue down past an
// early return, and there they may hold values. Then this puts it back, as it does where
// the unwind table would go wrong.
//
//   f: lw   t1, 0(a0)                  f: jal  t0, __riscv_save_1
//      beqz t1, done                      lw   t1, 0(a0)
//      jal  t0, __riscv_save_1    ->      beqz t1, done
//      mv   s0, t1                        mv   s0, t1
#pragma once

#include "machine/arch/instructions.h"

namespace optswarm::machine {

/// Comes just before the prologue is made.
void place_prologue_safely(llvm::MachineFunction& function);

}  // namespace optswarm::machine
