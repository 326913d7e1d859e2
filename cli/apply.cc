#include <fmt/format.h>

#include "cli/command_line.h"
#include "cli/replay.h"
#include "compiler/llvm_backend.h"
#include "proto/checked.h"
#include "proto/recipe_json.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

class ApplyCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.argument("RECIPE", "A recipe.json or NAME.recipe", recipe_);
    flags.argument("INPUT", "Source, IR or bitcode; flags after -- replace the recipe's own",
                   input_);
    flags.text("-o,--output", "FILE", "A .bc, .ll or .o file", output_);
    flags.require("--output");
  }

  int run(const Invocation& invocation) override {
    const std::string format = lower_case(fs::path(output_).extension().string());
    if (format != ".bc" && format != ".ll" && format != ".o" && format != ".obj" &&
        format != ".ptx")
      refuse("{}: the output must end in .bc, .ll or .o", output_);
    const pb::Recipe recipe = read_recipe(recipe_);
    warn_of_other_compiler(recipe, recipe_, invocation.backend.compiler);
    Slot slot({.memory_limit = default_memory_limit(1)});
    const pb::Program program = load(slot, recipe, invocation.rest);
    if (program.target() != recipe.target())
      refuse("{}: it is for {}, and {} is for {}", recipe_, recipe.target(), input_,
             program.target());
    pb::Build build;
    try {
      build = replay(slot, program, recipe);
    } catch (const Error& error) {
      throw Error(error.status(), recipe_ + ": " + with_recipe_line(error.what(), recipe_));
    }
    if (!build.uncovered().empty()) {
      log::warning(
          "{}: these functions have changed or are unknown to the recipe, and got the baseline: {}",
          input_, fmt::join(build.uncovered(), ", "));
    }
    for (const std::string& note : overruled_in(build)) log::warning("{}: {}", recipe_, note);
    if (!build.drift().empty()) log::warning("{}: {}", recipe_, build.drift());
    if (recipe.compilers_own() && !program.compiler_build().object().empty())
      build.set_object(program.compiler_build().object());
    if (recipe.compilers_own() && !program.compiler_build().bitcode().empty())
      build.set_bitcode(program.compiler_build().bitcode());
    write_file(output_, format == ".ll" ? disassemble(build.bitcode())
                                        : (format == ".bc" ? build.bitcode() : build.object()));
    return 0;
  }

 private:
  pb::Program load(Slot& slot, const pb::Recipe& recipe,
                   const std::vector<std::string>& flags) const {
    pb::Task task;
    pb::Source& source = *task.mutable_load();
    source.set_path(input_);
    // The recipe's flags were for the source; its llc_flags have what they mean for IR.
    const std::string ending = lower_case(fs::path(input_).extension().string());
    if (ending != ".bc" && ending != ".ll") *source.mutable_flags() = recipe.compiler_flags();
    *source.mutable_fences() = recipe.fences();
    if (!flags.empty()) source.mutable_flags()->Assign(flags.begin(), flags.end());
    source.set_objective(recipe.objective());
    source.set_target(recipe.target_option());
    source.set_cpu(recipe.cpu());
    source.set_without_baseline(!recipe.compilers_own() && flags.empty());
    const pb::LoadedProgram loaded = slot.call(task).loaded();
    for (const std::string& note : loaded.notes()) log::warning("{}: {}", input_, note);
    return loaded.program();
  }

  std::string recipe_, input_, output_;
};

}  // namespace

SubcommandInfo apply_command() {
  return {.name = "apply",
          .summary = "Rebuild a result from its recipe",
          .examples = "  optswarm apply optswarm-out/programs/main/recipe.json main.c -o main.o",
          .kind = SubcommandInfo::Kind::kBrief,
          .make = make_subcommand<ApplyCommand>};
}

}  // namespace optswarm
