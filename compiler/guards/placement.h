// Keeps the functions and variables that a link places by name where they are.
#pragma once

#include <llvm/IR/Module.h>

#include <vector>

#include "proto/recipe.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Lists them in the module, and fences the functions off.
void note_placed(llvm::Module& module, const std::vector<pb::Placed>& placed);

std::vector<pb::Placed> placed_in(const llvm::Module& module);

/// For a module that the stock passes have been over, since those decide which variables exist and
/// what kind each is. From then on, none of the listed ones is split, merged or removed.
void hold_placed_variables(llvm::Module& module);

/// For a module that is not optimised the way that the stock link has it, but just as the stock
/// link has left it. Holds the listed functions too, against inlining and renaming.
void hold_all_placed(llvm::Module& module);

}  // namespace optswarm
