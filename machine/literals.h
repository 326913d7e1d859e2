// Lets the functions of packing.h load a constant from each other's pools. A load reaches only
// forwards, so of several copies the last one stays.
//
//   f: ldr r0, 1f             f: ldr r0, 2f
//      bx  lr                    bx  lr
//   1: .word uart     ->      g: ldr r1, 2f
//   g: ldr r1, 2f                bx  lr
//      bx  lr                 2: .word uart
//   2: .word uart
#pragma once

#include "machine/arch/architecture.h"

namespace optswarm::machine {

/// Comes after packing. `functions` are in the order in which they will be printed.
void share_literals(const Functions& functions);

}  // namespace optswarm::machine
