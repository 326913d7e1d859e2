#pragma once

#include <llvm/IR/Module.h>

#include <filesystem>
#include <set>
#include <string>

#include "proto/recipe.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Marks the functions that `fences` name as kFenced, and adds the patterns that matched to `met`.
/// A function's files are its unit's source in `directory`, and with debug information the one that
/// defines it. In a merged module, the attribute kSourceFile names that source, and is taken off.
void fence_off(llvm::Module& module, const pb::Fences& fences,
               const std::filesystem::path& directory, std::set<std::string>& met);

/// Whether one of Fences.files names this file.
bool names_file(const std::string& pattern, const std::filesystem::path& file);

inline bool has_patterns(const pb::Fences& fences) {
  return !fences.functions().empty() || !fences.sections().empty() || !fences.files().empty();
}

}  // namespace optswarm
