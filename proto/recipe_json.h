#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "proto/recipe.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Whether all of the recipe's changes to the IR are the passes of its `pipeline`.
inline bool has_only_passes(const pb::Recipe& recipe) {
  return recipe.scope() == "module" && recipe.tweaks().empty();
}

/// Whether stock `opt` gives the recipe's result from its `pipeline` alone. It cannot spare single
/// functions.
inline bool is_one_pipeline(const pb::Recipe& recipe) {
  return has_only_passes(recipe) && !recipe.keeps_functions();
}

/// The text of recipe.json.
std::string to_json(const pb::Recipe& recipe);

/// Throws a usage Error if `text` is no recipe, or one of a newer version.
pb::Recipe parse_recipe(std::string_view text);

/// As parse_recipe, with the file's name in the error.
pb::Recipe read_recipe(const std::filesystem::path& file);

/// If a complaint about applying the recipe in `file` quotes a part of it, adds that part's line.
std::string with_recipe_line(const std::string& complaint, const std::filesystem::path& file);

}  // namespace optswarm
