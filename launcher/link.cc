// Links a program by its recipe.

#include <unistd.h>

#include <algorithm>

#include "launcher/launch.h"
#include "launcher/recipes.h"
#include "project/cargo.h"
#include "project/linker_call.h"
#include "proto/digest.h"
#include "search/objective.h"
#include "system/error.h"
#include "system/process.h"
#include "system/text.h"
#include "telemetry/log.h"
#include "worker/llvm/llvm_backend.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

/// What a recipe makes of a link, in files that wait to take the place of the plain link's.
class Relink {
 public:
  Relink(const Words& command, const fs::path& directory, const fs::path& output,
         const FoundRecipe& found)
      : output_(output), found_(found) {
    source_.set_path(output.filename());
    source_.set_directory(directory);
    source_.mutable_link_command()->Add(command.begin(), command.end());
    source_.set_objective(found.recipe.objective());
    source_.set_without_baseline(true);
    *source_.mutable_fences() = found.recipe.fences();
    applied = Attempt([this] { return build(); }).finish();
  }

  /// Whether the plain link's output, if it has one, gives way.
  [[nodiscard]] bool beats_plain() const {
    if (objective_of(found_.recipe).is_timed() || found_.recipe.has_shipping()) return true;
    const int64_t size = linked_score(read_file(scratch_ / "linked", SIZE_MAX));
    const int64_t plain = linked_score(read_file(output_, SIZE_MAX));
    log::info("optswarm: {}: {} gives {} bytes, and the plain link {}", output_.string(),
              found_.file.string(), size, plain);
    return size < plain;
  }

  void install(bool with_stack_usage) const {
    log::info("optswarm: {}: linked by {}", output_.string(), found_.file.string());
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(scratch_ / "reports")) {
      if (entry.is_regular_file())
        write_file("/" / entry.path().lexically_relative(scratch_ / "reports"),
                   read_file(entry.path(), SIZE_MAX));
    }
    if (with_stack_usage)
      write_file(output_.string() + ".su", read_file(scratch_ / "usage", SIZE_MAX));
    // A build tool goes by its time, even if its content is the same.
    fs::remove(output_);
    write_program_file(output_, read_file(scratch_ / "linked", SIZE_MAX));
  }

  Applied applied;

 private:
  [[nodiscard]] Applied build() const {
    pb::Program program = llvm_backend().make()->load(source_).program();
    make_folder(scratch_ / "reports");
    bool needs_plain = false;
    for (std::string& report : *program.mutable_link()->mutable_reports()) {
      const size_t path = report.find("=/");
      if (path == std::string::npos) continue;
      // Only the plain link knows the real names of the files that it reads.
      const bool lists_inputs = report.find("dependency-file") < path;
      needs_plain |= lists_inputs;
      const fs::path file = scratch_ / (lists_inputs ? "unused" : "reports") /
                            fs::path(report.substr(path + 1)).lexically_normal().relative_path();
      make_folder(file.parent_path());
      report = report.substr(0, path + 1) + file.string();
    }
    const pb::Build build = rebuild(program, found_.recipe);
    if (!build.linked().overflow().empty()) fail("{}", build.linked().overflow());
    write_scratch(scratch_ / "linked", build.linked().content());
    write_scratch(scratch_ / "usage", stack_usage(build));
    return {.stale = {build.uncovered().begin(), build.uncovered().end()},
            .overruled = {build.overruled().begin(), build.overruled().end()},
            .as_searched =
                !needs_plain && digest_of(program.content()) == found_.recipe.input_digest()};
  }

  pb::Source source_;
  fs::path output_;
  const FoundRecipe& found_;
  TempFolder scratch_;
};

}  // namespace

Applied link_program(const Launch& call, const CompilerArgs& args, const FoundRecipe& found) {
  if (found.recipe.compilers_own()) return {.status = run_plain(call.words)};
  const Relink relink(call.words, ".", output_of(call.words, "."), found);
  Applied applied = relink.applied;
  if (!applied.declined.empty()) {
    applied.status = run_plain(call.words);
    if (applied.status != 0)
      log::warning("optswarm: its recipe does not help: {}", first_line(applied.declined));
    return applied;
  }
  bool wins = applied.as_searched;
  if (!wins) {
    const Completed plain = run({.argv = call.words}, 24h);
    // The recipe may be what makes the program fit.
    if (plain.status == 0) write_all(STDERR_FILENO, plain.err);
    wins = plain.status != 0 || relink.beats_plain();
  }
  if (wins) relink.install(args.writes_stack_usage);
  return applied;
}

Applied build_cargo_binary(const Launch& call, fs::path& file) {
  if (call.words.size() < 2 || call.words[1] != "build" || call.recipes.empty())
    refuse("the usage with cargo is `optswarm cc --recipes DIR cargo build FLAGS...`");
  const CargoBinary binary =
      build_with_cargo(call.words[0], {call.words.begin() + 2, call.words.end()});
  file = binary.executable;
  const auto found = find_recipe(call.recipes, file, {}, /*link=*/true);
  if (!found) return {.declined = fmt::format("{} has none for it", call.recipes.string())};
  if (found->recipe.compilers_own()) return {};
  const Relink relink(binary.link_command, binary.directory, file, *found);
  if (relink.applied.declined.empty() && relink.beats_plain())
    relink.install(/*with_stack_usage=*/false);
  return relink.applied;
}

}  // namespace optswarm
