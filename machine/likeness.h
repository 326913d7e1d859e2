// Reorders instructions, and moves short-lived values to other registers, so that code which does
// the same also reads the same. The outliner can then share it.
//
//   ldr  r1, [r4]     ldr  r2, [r4]            ldr  r1, [r4]     movs r0, #0
//   subs r1, #16      movs r0, #0       ->     subs r1, #16      ldr  r1, [r4]
//   str  r1, [r4]     subs r2, #16             str  r1, [r4]     subs r1, #16
//                     str  r2, [r4]                              str  r1, [r4]
//
// Two instructions change places only if neither writes a register or memory that the other uses.
// A value changes its register only if it is born and dies in straight code without a call.
#pragma once

#include "machine/arch/instructions.h"

namespace optswarm::machine {

void make_alike(const Functions& functions);

}  // namespace optswarm::machine
