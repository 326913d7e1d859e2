// Compiles one source file by its recipe.
#include <fmt/format.h>

#include "compiler/llvm_backend.h"
#include "compiler/replay.h"
#include "launcher/launch.h"
#include "project/compilers.h"
#include "search/objective.h"
#include "system/error.h"
#include "system/process.h"
#include "system/text.h"
#include "system/trouble.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

constexpr Millis kPatience = 30min;

bool is_for_speed(const pb::Recipe& recipe) { return objective_of(recipe).is_timed(); }

/// Why the build's flags rule recipes out, if they do.
std::optional<std::string> objection_to_flags(const CompilerArgs& args) {
  if (args.lto)
    return "recipes do not work with -flto for single units; search the link, with --link";
  if (!args.by_product.empty()) return "recipes do not work with " + args.by_product;
  if (args.level == "-O0" || args.level == "-Og")
    return fmt::format("it is a debug build, at {}", args.level);
  return std::nullopt;
}

/// Writes the recipe's object to `object`, and its stack usage beside it.
Applied build_object(const CompilerArgs& args, const pb::Recipe& recipe, const fs::path& object) {
  const Words& flags = args.flags;
  pb::Source source;
  source.set_path(args.inputs[0]);
  source.mutable_flags()->Add(flags.begin(), flags.end());
  // For this, the front end keeps each function's place in the source.
  if (args.writes_stack_usage) {
    for (const char* flag : {"-Xclang", "-stack-usage-file", "-Xclang", "/dev/null"})
      source.add_flags(flag);
  }
  source.set_objective(recipe.objective());
  source.set_without_baseline(true);
  *source.mutable_fences() = recipe.fences();
  const pb::Build build = rebuild(llvm_backend().make()->load(source).program(), recipe);

  // Clang generates the code, so that all of the build's flags hold.
  const fs::path bitcode = fs::path(object).replace_extension(".bc");
  write_file(bitcode, build.bitcode());
  Command command{.argv = {matching_clang()}};
  command.argv.insert(command.argv.end(), flags.begin(), flags.end());
  for (const std::string& flag : build.searched_flags())
    command.argv.insert(command.argv.end(), {"-mllvm", flag});
  if (args.writes_stack_usage) command.argv.emplace_back("-fstack-usage");
  command.argv.insert(command.argv.end(),
                      {is_for_speed(recipe) ? "-O3" : "-Oz", "-w", "-Qunused-arguments", "-Xclang",
                       "-disable-llvm-passes", "-c", "-o", object, "-x", "ir", bitcode});
  const Completed done = run(command, kPatience);
  if (done.status != 0) fail("clang {}: {}", done.ending(), first_line(done.err));
  return {.stale = {build.uncovered().begin(), build.uncovered().end()},
          .overruled = {build.overruled().begin(), build.overruled().end()},
          .drift = build.drift()};
}

}  // namespace

Applied compile_unit(const Launch& call, const CompilerArgs& given, const FoundRecipe& found) {
  const pb::Recipe& recipe = found.recipe;
  const std::string& source = given.inputs[0];
  CompilerArgs args = given;
  std::optional<std::string> objection = objection_to_compiler(args.compiler);
  if (!objection) {
    try {
      // A wrapper script may add flags, the level among them.
      Words real = flags_as_compiler(args.compiler, args.flags, source, ".");
      real.insert(real.begin(), matching_clang());
      const CompilerArgs wrapped = CompilerArgs::parse(real, ".");
      args.flags = wrapped.flags;
      args.level = wrapped.level;
      args.lto = wrapped.lto;
      args.writes_stack_usage |= wrapped.writes_stack_usage;
      if (args.by_product.empty()) args.by_product = wrapped.by_product;
      objection = objection_to_flags(args);
    } catch (const Error& error) {
      objection = error.what();
    }
  }
  if (objection) return {.status = run_plain(call.words), .declined = *objection};

  const TempFolder scratch;
  Attempt attempt([&] { return build_object(args, recipe, scratch / "unit.o"); });
  const int status = run_plain(call.words);
  fs::path output = args.output.empty() ? fs::path(source).filename().replace_extension(".o")
                                        : fs::path(args.output);
  Applied applied;
  try {
    applied = attempt.finish();
  } catch (const Trouble&) {
    // Or the next build would take the plain object for done.
    if (fs::is_regular_file(output)) fs::remove(output);
    throw;
  }
  applied.status = status;
  if (status != 0 || !applied.declined.empty() || !fs::is_regular_file(output)) return applied;

  const std::string object = read_file(scratch / "unit.o", SIZE_MAX);
  const int64_t size = object_score(object, recipe.target());
  const int64_t plain_size = object_score(read_file(output, SIZE_MAX), recipe.target());
  log::info("optswarm: {}: {} gives {} bytes, and the plain compiler {}", source,
            found.file.string(), size, plain_size);
  if (!is_for_speed(recipe) && size >= plain_size) return applied;
  if (is_for_speed(recipe) == (args.level == "-Oz" || args.level == "-Os")) {
    log::warning("optswarm: {}: the build asks for {}, and gets its recipe for {} instead", source,
                 args.level, is_for_speed(recipe) ? "speed" : "size");
  }
  write_file(output, object);
  if (args.writes_stack_usage) {
    // Clang writes none for a unit without functions.
    const fs::path usage = scratch / "unit.su";
    write_file(output.replace_extension(".su"),
               fs::exists(usage) ? read_file(usage, SIZE_MAX) : "");
  }
  return applied;
}

}  // namespace optswarm
