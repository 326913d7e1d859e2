#include "proto/checked.h"

#include <fmt/ranges.h>

#include "proto/audited.h"
#include "proto/digest.h"
#include "proto/machine_checks.h"
#include "proto/recipe_text.h"

namespace optswarm {
namespace {

constexpr size_t kDigits = 16;

/// Of all that decides the code, in whichever form the recipe was written.
std::string input_part(const pb::Program& program, const pb::Recipe& recipe) {
  pb::Recipe choices = as_written(recipe);
  choices.clear_checked();
  choices.clear_passes_version();
  choices.clear_audited_digest();
  choices.clear_source();
  // A link's fixed attributes follow from its inputs, and are not always looked for.
  const std::string setting = program.has_link()
                                  ? program.link().inputs_digest()
                                  : fmt::format("{}", fmt::join(program.fixed_attributes(), " "));
  return digest_of(fmt::format("{} {} {} {}", digest_of(program.content()), setting,
                               fmt::join(program.llc_flags(), " "), canonical_bytes(choices)))
             .substr(0, kDigits) +
         "-";
}

/// The launcher has the user's compiler make a unit's object.
std::string output_part(const pb::Program& program, const pb::Build& build) {
  return digest_of(program.has_link() ? build.object() : build.bitcode()).substr(0, kDigits);
}

}  // namespace

void note_checked(const pb::Program& program, const pb::Build& build, pb::Recipe& recipe) {
  recipe.set_passes_version(kPassesVersion);
  if (!recipe.compilers_own())
    recipe.set_checked(input_part(program, recipe) + output_part(program, build));
}

std::string drift_of(const pb::Program& program, const pb::Recipe& recipe, const pb::Build& build) {
  if (recipe.checked().empty()) return "";
  const std::string input = input_part(program, recipe);
  if (!recipe.checked().starts_with(input) ||
      recipe.checked() == input + output_part(program, build))
    return "";
  const std::string cause = recipe.passes_version() == kPassesVersion
                                ? ""
                                : fmt::format(
                                      ": it was searched with version {} of optswarm's "
                                      "passes, and this is version {}",
                                      recipe.passes_version(), kPassesVersion);
  return fmt::format(
      "the program is unchanged, but its recipe no longer gives the code that was checked{}; "
      "search again with --from",
      cause);
}

std::vector<std::string> overruled_in(const pb::Build& build) {
  std::vector<std::string> notes(build.overruled().begin(), build.overruled().end());
  for (const pb::Placed& placed : build.placed()) notes.push_back(describe(placed));
  for (const pb::Doubt& doubt : build.proof().taken_back()) notes.push_back(describe(doubt));
  return notes;
}

}  // namespace optswarm
