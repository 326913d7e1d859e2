// Links a program by its recipe.

#include <unistd.h>

#include <algorithm>

#include "compiler/quick.h"
#include "launcher/launch.h"
#include "launcher/recipes.h"
#include "project/link_source.h"
#include "project/linker_call.h"
#include "proto/checked.h"
#include "search/objective.h"
#include "system/error.h"
#include "system/process.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

/// What a recipe makes of a link, in files that wait to take the place of the plain link's.
class Relink {
 public:
  Relink(pb::Source source, fs::path output, const FoundRecipe& found, bool with_stack_usage)
      : source_(std::move(source)),
        output_(std::move(output)),
        found_(found),
        with_stack_usage_(with_stack_usage) {
    source_.set_path(valid_utf8(output_.filename().native()));
    source_.set_objective(found.recipe.objective());
    *source_.mutable_fences() = found.recipe.fences();
    applied = Attempt([this] { return build(); }).finish();
    if (!applied.sizes.empty())
      log::info("optswarm: {}: {} {}", output_.string(), origin(), applied.sizes);
  }

  /// Whether there is a file that beats the plain link's.
  [[nodiscard]] bool wins() const {
    return applied.declined.empty() && fs::exists(scratch_ / "linked");
  }

  void install() const {
    log::info("optswarm: {}: linked by {}", output_.string(), origin());
    pb::LinkedFile file;
    file.ParseFromString(read_file(scratch_ / "linked", SIZE_MAX));
    for (const pb::WrittenFile& written : file.by_products())
      write_file(link_directory_of(source_) / written.path(), written.content());
    if (with_stack_usage_)
      write_file(output_.string() + ".su", read_file(scratch_ / "usage", SIZE_MAX));
    // A build tool goes by its time, even if its content is the same.
    fs::remove(output_);
    write_program_file(output_, file.content());
    write_all(STDOUT_FILENO, file.printed());
    write_all(STDERR_FILENO, file.warned());
  }

  Applied applied;

 private:
  [[nodiscard]] std::string origin() const {
    return found_.file.empty() ? "--quick" : found_.file.string();
  }

  [[nodiscard]] Applied build() const {
    const pb::Recipe& recipe = found_.recipe;
    auto [build, stock] = found_.file.empty() ? link_by_presets(source_) : relink(source_, recipe);
    pb::LinkedFile& file = *build.mutable_linked();
    if (!file.overflow().empty()) fail("{}", file.overflow());
    Applied done{.stale = {build.uncovered().begin(), build.uncovered().end()},
                 .overruled = overruled_in(build),
                 .drift = build.drift()};
    // The recipe may be what makes the program fit.
    if (stock && stock->overflow().empty() && !objective_of(recipe).is_timed() &&
        !recipe.has_shipping()) {
      const int64_t size = linked_score(file.content());
      const int64_t plain = linked_score(stock->content());
      done.sizes = fmt::format("gives {} bytes, and the plain link {}", size, plain);
      if (size >= plain) return done;
    }
    // Warnings, remarks and the like come from the stock optimiser, and a build may wait for them.
    if (stock) {
      if (stock->overflow().empty()) file.set_warned(stock->warned());
      stock->mutable_by_products()->MergeFrom(file.by_products());
      file.mutable_by_products()->Swap(stock->mutable_by_products());
    }
    if (with_stack_usage_) write_scratch(scratch_ / "usage", stack_usage(build));
    write_scratch(scratch_ / "linked", file.SerializeAsString());
    return done;
  }

  pb::Source source_;
  fs::path output_;
  const FoundRecipe& found_;
  bool with_stack_usage_;
  TempFolder scratch_;
};

}  // namespace

FoundRecipe FoundRecipe::presets() {
  FoundRecipe found;
  found.recipe.set_objective("size");
  return found;
}

Applied link_program(const Launch& call, const CompilerArgs& args, const FoundRecipe& found) {
  if (found.recipe.compilers_own()) return {.status = run_plain(call.words)};
  pb::Source source;
  set_link(call.words, ".", source);
  const Relink relink(source, output_of(call.words, "."), found, args.writes_stack_usage);
  Applied applied = relink.applied;
  if (relink.wins()) {
    relink.install();
    return applied;
  }
  applied.status = run_plain(call.words);
  if (applied.status != 0 && !applied.declined.empty())
    log::warning("optswarm: its recipe does not help: {}", first_line(applied.declined));
  return applied;
}

Applied build_cargo_binary(const Launch& call, fs::path& file) {
  if (call.words.size() < 2 || call.words[1] != "build" || (call.recipes.empty() && !call.quick))
    refuse("the usage with cargo is `optswarm cc --recipes DIR cargo build FLAGS...`");
  const CargoBinary binary =
      build_with_cargo(call.words[0], {call.words.begin() + 2, call.words.end()});
  file = binary.executable;
  std::optional<FoundRecipe> found;
  if (!call.recipes.empty()) found = find_recipe(call.recipes, file, {}, /*link=*/true);
  if (!found && call.quick) found = FoundRecipe::presets();
  if (!found) return {.declined = fmt::format("{} has none for it", call.recipes.string())};
  if (found->recipe.compilers_own()) return {};
  pb::Source source;
  set_link(binary, source);
  const Relink relink(source, file, *found, /*with_stack_usage=*/false);
  if (relink.wins()) relink.install();
  return relink.applied;
}

}  // namespace optswarm
