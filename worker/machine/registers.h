#pragma once

#include <llvm/CodeGen/LiveIntervals.h>
#include <llvm/CodeGen/LiveRegMatrix.h>
#include <llvm/CodeGen/VirtRegMap.h>

namespace optswarm::machine {

/// Deals the registers out anew, after the allocator has decided what lives in one, so that more
/// instructions take their short form and more copies vanish. It uses no further register that the
/// function would have to save.
void choose_registers(llvm::MachineFunction& function, llvm::LiveIntervals& intervals,
                      llvm::VirtRegMap& map, llvm::LiveRegMatrix& matrix);

}  // namespace optswarm::machine
