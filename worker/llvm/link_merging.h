// Makes one module of a ThinLTO link in which the script places something.
//
// Each unit is taken as the stock link has optimised it. So just those functions and variables
// exist that the script has placed, and the units still fit the objects that stay as they are.
#pragma once

#include "worker/llvm/modules.h"
#include "worker/llvm/placement_probe.h"

namespace optswarm {

/// `folder` is that of the stock link. `whole` is the module that the linker has merged, which says
/// what its other inputs need.
std::unique_ptr<llvm::Module> merge_optimised(const pb::Link& link, const LinkFolder& folder,
                                              const Placement& placement, const llvm::Module& whole,
                                              Context& context,
                                              const std::function<void(llvm::Module&)>& fence);

}  // namespace optswarm
