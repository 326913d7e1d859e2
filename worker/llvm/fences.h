#pragma once

#include <llvm/IR/Module.h>

#include <filesystem>
#include <set>
#include <string>

#include "proto/recipe.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Marks the functions that `fences` name as kFenced, and adds the patterns that matched to `met`.
/// A function's files are the module's source in `directory`, and with debug information the one
/// that defines it.
void fence_off(llvm::Module& module, const pb::Fences& fences,
               const std::filesystem::path& directory, std::set<std::string>& met);

/// Adds the patterns by which a linker script picks single functions, as in `*(.text.erase_flash)`.
/// Such a function may lie in other memory than the rest, so it must share no code with them.
void fence_placed_functions(llvm::StringRef script, pb::Fences& fences);

}  // namespace optswarm
