// Makes one module of a link's units, as link-time optimisation would have it before its passes.
#pragma once

#include "compiler/gcc/surroundings.h"
#include "compiler/ir/modules.h"

namespace optswarm::gcc {

/// Has the units stay that could not share a module with those before them.
void keep_clashing_units(std::vector<Unit>& units, const Surroundings& around);

/// What the units that do not stay need, and nothing in the link defines.
llvm::StringSet<> missing_symbols(const std::vector<Unit>& units, const Surroundings& around);

/// Of the units that do not stay. `placed` has a list for each of those, and `fence` sees each
/// module. A symbol becomes internal unless something else could name it.
std::unique_ptr<llvm::Module> merge_units(const std::vector<Unit>& units,
                                          const Surroundings& around,
                                          const std::vector<std::vector<pb::Placed>>& placed,
                                          Context& context,
                                          const std::function<void(llvm::Module&)>& fence);

}  // namespace optswarm::gcc
