// Reorders the instructions before each call, so that those which most often come before that
// callee come last. More calls then end alike, and can share a stub.
//
//   movs r1, #0      mov  r0, r5           mov  r0, r4      mov  r0, r5
//   mov  r0, r4      movs r1, #0    ->     movs r1, #0      movs r1, #0
//   bl   put         bl   put              bl   put         bl   put
//
// Two instructions change places only if neither writes a register or memory that the other uses.
#pragma once

#include "machine/arch/instructions.h"

namespace optswarm::machine {

void line_up_arguments(const Functions& functions);

}  // namespace optswarm::machine
