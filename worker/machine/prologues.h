// A prologue overwrites some registers without asking: t1 in `__riscv_save_N`, and t1, t2 or r11 in
// a loop that probes the stack. They are free on entry. But LLVM moves a prologue down past an
// early return, and there they may hold values.
#pragma once

#include "worker/machine/instructions.h"

namespace optswarm::machine {

/// Comes just before the prologue is made. Puts it back at the entry if it would overwrite a value.
void place_prologue_safely(llvm::MachineFunction& function);

}  // namespace optswarm::machine
