// Which of a folder's recipes still apply to a project.
#pragma once

#include "client/inputs.h"

namespace optswarm {

struct RecipeState {
  /// The input's, or the file's for a recipe that has none.
  std::string name;
  /// "applied", "stale", "failed", "no recipe" or "unmatched".
  std::string state;
  std::string detail{};
  /// What the input takes, with its recipe if that applies.
  int64_t bytes = 0;
};

/// Builds each input by its recipe. Then come the recipes that no input has.
std::vector<RecipeState> audit_recipes(const fs::path& folder, std::vector<Input> inputs);

/// The sources that the folder's recipes name, as far as they are under the current folder.
std::vector<Input> sources_of_recipes(const fs::path& folder);

}  // namespace optswarm
