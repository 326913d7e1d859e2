// The proof that a function leaves alone each preserved register that it does not save.
//
// LLVM chooses what to save from the code as it is before the prologue. Some of its later passes
// then write a register after its last use, which is wrong for an argument in a preserved one:
//
//   str r0, [r4]
//   str r1, [r4, #4]    ->    stm r4!, {r0, r1}
//
// Thumb-1 has no `stm` that does not step, so there a `subs` may put the register right again.
#pragma once

#include "check/proof/code.h"

namespace optswarm::proof {

/// What went into a stub is out of its sight, so it is also for the code before each step that
/// makes stubs or hides the way to one. Throws Error with the reason if the proof fails.
void prove_preserved(const Code& code);

}  // namespace optswarm::proof
