// Folders of recipes, as searches write them and as projects commit them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/launch.h"

namespace optswarm {

/// The files of a folder that hold recipes, in order: NAME/recipe.json, NAME.json and NAME.recipe
/// at any depth.
std::vector<fs::path> recipe_files(const fs::path& folder);

/// The recipe whose source is the longest ending of `file`'s path; of several, the one whose macros
/// fit `flags` best. For a link, `file` is its output.
std::optional<FoundRecipe> find_recipe(const fs::path& folder, const fs::path& file,
                                       const std::vector<std::string>& flags, bool link);

/// Warns if the recipe was searched with another compiler than this.
void warn_of_other_compiler(const pb::Recipe& recipe, const std::string& file,
                            const std::string& compiler);

}  // namespace optswarm
