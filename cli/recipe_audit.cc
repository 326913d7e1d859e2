#include "cli/recipe_audit.h"

#include <fmt/ranges.h>

#include <set>

#include "cli/replay.h"
#include "proto/checked.h"
#include "proto/recipe_json.h"
#include "search/objective.h"
#include "system/resources.h"
#include "system/text.h"

namespace optswarm {
namespace {

pb::Build baseline_of(Slot& slot, const pb::Program& program, const std::string& objective) {
  pb::SearchOptions options;
  options.set_objective(objective);
  pb::Task task;
  task.mutable_lease()->mutable_prepare();
  return slot.call(task, assignment_for(program, options)).prepared().baseline().build();
}

RecipeState state_of(const Input& input, const std::optional<FoundRecipe>& found, Slot& slot) {
  RecipeState state{.name = input.name, .state = found ? "applied" : "no recipe"};
  try {
    if (!input.error.empty()) fail("{}", input.error);
    const pb::Program& program = input.loaded.program();
    if (found && found->recipe.target() != program.target())
      fail("its recipe is for {}, not {}", found->recipe.target(), program.target());
    state.bytes = baseline_of(slot, program, "size").score();
    if (!found || found->recipe.compilers_own()) return state;
    const pb::Build build = replay(slot, program, found->recipe);
    // The launcher keeps the smaller of the two.
    if (objective_of(found->recipe).counts_bytes())
      state.bytes = std::min(state.bytes, build.score());
    std::vector<std::string> notes = overruled_in(build);
    if (!build.drift().empty()) notes.push_back(build.drift());
    if (build.uncovered().empty() && notes.empty()) return state;
    state.state = "stale";
    state.detail = build.uncovered().empty()
                       ? notes[0]
                       : fmt::format("changed: {}", fmt::join(build.uncovered(), ", "));
  } catch (const Error& error) {
    state.state = "failed";
    state.detail = first_line(error.what());
    if (found) state.detail = with_recipe_line(state.detail, found->file);
  }
  return state;
}

}  // namespace

std::vector<RecipeState> audit_recipes(const fs::path& folder, std::vector<Input> inputs) {
  std::erase_if(inputs, [](const Input& input) { return input.skipped; });
  std::vector<std::optional<FoundRecipe>> found;
  found.reserve(inputs.size());
  std::set<fs::path> used;
  for (Input& input : inputs) {
    pb::Source& source = input.source;
    const auto& one = found.emplace_back(find_recipe(
        folder, fs::path(source.directory()) / source.path(),
        {source.flags().begin(), source.flags().end()}, !source.link_command().empty()));
    source.set_objective(one ? one->recipe.objective() : "size");
    if (!one) continue;
    *source.mutable_fences() = one->recipe.fences();
    used.insert(one->file);
  }
  load_inputs(inputs, usable_cores(), {.memory_limit = default_memory_limit(usable_cores())});
  Slot slot({.memory_limit = default_memory_limit(1)});
  std::vector<RecipeState> states;
  states.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) states.push_back(state_of(inputs[i], found[i], slot));
  for (const fs::path& file : recipe_files(folder)) {
    if (used.contains(file)) continue;
    const pb::Recipe recipe = read_recipe(file);
    states.push_back(
        {.name = file.lexically_relative(folder),
         .state = "unmatched",
         .detail = fmt::format("no {} is {}", recipe.link() ? "recorded link" : "source",
                               recipe.source())});
  }
  return states;
}

std::vector<Input> sources_of_recipes(const fs::path& folder) {
  std::set<std::string> files;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(".", fs::directory_options::skip_permission_denied))
    files.insert(entry.path());
  std::vector<Input> inputs;
  for (const fs::path& file : recipe_files(folder)) {
    const pb::Recipe recipe = read_recipe(file);
    const auto source = std::ranges::find_if(
        files, [&](const std::string& path) { return path.ends_with("/" + recipe.source()); });
    if (recipe.link() || source == files.end()) continue;
    Input& input = inputs.emplace_back();
    input.name = recipe.source();
    input.source.set_path(source->substr(2));
    *input.source.mutable_flags() = recipe.compiler_flags();
    input.source.set_target(recipe.target_option());
    input.source.set_cpu(recipe.cpu());
  }
  return inputs;
}

}  // namespace optswarm
