// Makes one module of a ThinLTO link in which names matter: to the script, or to assembly.
//
// Each unit is taken as the stock link has optimised it. So just those functions and variables
// exist that the script has placed, and the units still fit the objects that stay as they are.
#pragma once

#include "compiler/ir/modules.h"
#include "compiler/link/placement_probe.h"

namespace optswarm {

struct NamesInAssembly {
  /// Some unit's assembly names one of its local symbols, so that may not be renamed.
  bool any = false;
  /// Those of Link.objects for which another unit has such a name too, so that they cannot merge.
  std::set<size_t> clashing;
};

NamesInAssembly names_in_assembly(const pb::Link& link, const LinkFolder& folder,
                                  const llvm::Module& whole);

/// `folder` is that of the stock link. `whole` is the module that the linker has merged, which says
/// what its other inputs need.
std::unique_ptr<llvm::Module> merge_optimised(const pb::Link& link, const LinkFolder& folder,
                                              const Placement& placement, const llvm::Module& whole,
                                              Context& context,
                                              const std::function<void(llvm::Module&)>& fence);

}  // namespace optswarm
