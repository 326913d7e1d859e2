#include "launcher/recipes.h"

#include <algorithm>

#include "proto/recipe_json.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

bool is_short(const fs::path& file) { return lower_case(file.extension().native()) == ".recipe"; }

}  // namespace

std::vector<fs::path> recipe_files(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const fs::path& file = entry.path();
    // Crash folders hold the recipes that failed.
    if (file.parent_path().parent_path().filename() == "crashes") continue;
    // A folder of results has each recipe in both forms.
    if (file.stem() == file.parent_path().filename() && is_short(file) &&
        fs::exists(file.parent_path() / "recipe.json"))
      continue;
    if (file.extension() == ".json" || is_short(file)) files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

std::optional<FoundRecipe> find_recipe(const fs::path& folder, const fs::path& file,
                                       const std::vector<std::string>& flags, bool link) {
  const fs::path full = valid_utf8(fs::absolute(file).lexically_normal().native());
  const auto rank = [&](const pb::Recipe& recipe, const fs::path& path) {
    const auto shared_macros = std::ranges::count_if(flags, [&](const std::string& flag) {
      return flag.starts_with("-D") && std::ranges::count(recipe.compiler_flags(), flag) != 0;
    });
    // A NAME.json beside NAME.recipe is left from a release that had only that form.
    return std::tuple(recipe.source().size(), shared_macros, -recipe.compiler_flags_size(),
                      is_short(path));
  };
  std::optional<FoundRecipe> best;
  for (const fs::path& path : recipe_files(folder)) {
    const std::string name =
        (path.filename() == "recipe.json" ? path.parent_path() : path).filename();
    std::string stem = full.stem();
    // A program's name has no control characters.
    std::ranges::replace_if(stem, [](unsigned char c) { return c < ' '; }, '_');
    if (name.find(stem) == std::string::npos) continue;
    pb::Recipe recipe = read_recipe(path);
    if (recipe.link() == link && full.string().ends_with("/" + recipe.source()) &&
        (!best || rank(recipe, path) > rank(best->recipe, best->file)))
      best = {.file = path, .recipe = std::move(recipe)};
  }
  return best;
}

void warn_of_other_compiler(const pb::Recipe& recipe, const std::string& file,
                            const std::string& compiler) {
  if (recipe.compiler() == compiler) return;
  log::warning("{}: it was searched with {}, and this is {}, so its gain may be lost; search again",
               file, recipe.compiler(), compiler);
}

}  // namespace optswarm
