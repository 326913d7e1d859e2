// Searches for the order of blocks in which branches take the fewest bytes. LLVM's own placement
// counts jumps, and does not see that a near one is shorter.
//
//         beq.w rare                     bne  usual
//         (300 bytes)        ->          (6 bytes)
//         pop   {pc}                     pop  {pc}
//   rare: (6 bytes)               usual: (300 bytes)
//         pop   {pc}                     pop  {pc}
//
// Each block keeps its instructions, and its successor under each condition.
#pragma once

#include "machine/arch/instructions.h"

namespace optswarm::machine {

/// Returns whether any block moved.
bool order_blocks(llvm::MachineFunction& function);

}  // namespace optswarm::machine
