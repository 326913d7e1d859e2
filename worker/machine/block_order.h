#pragma once

#include "worker/machine/instructions.h"

namespace optswarm::machine {

/// Searches for the order of blocks in which branches take the fewest bytes. LLVM's own placement
/// counts jumps, and does not see that a near one is shorter. Returns whether any block moved.
bool order_blocks(llvm::MachineFunction& function);

}  // namespace optswarm::machine
