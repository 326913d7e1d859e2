#include "compiler/machine_runs.h"

#include <llvm/IR/DebugInfo.h>

#include "check/emulator/compare.h"
#include "compiler/checks/signatures.h"
#include "compiler/ir/compat.h"
#include "compiler/reference.h"
#include "machine/conventions.h"
#include "machine/reserved.h"
#include "proto/comparison.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

constexpr const char* kStage = "running the machine code";

emulator::CompareOptions watched_by(Monitor& monitor) {
  monitor.enter(kStage);
  return {.progress = [&monitor](const std::string& function) {
    monitor.enter(kStage);
    monitor.enter_function(function);
  }};
}

/// A winner, and the files that it is run against.
class Trial {
 public:
  Trial(Toolchain& tools, const pb::Build& build) : tools_(tools), build_(build) {
    Context context;
    const auto module = parse_bitcode(build.bitcode(), context);
    machine::settle_features(*module);
    // A convention takes `returned` off its function, but the reference still relies on that.
    const emulator::Signatures usual = signatures_of(*module, *tools.machine);
    machine::settle_conventions(*module, *tools.machine);
    signatures_ = signatures_of(*module, *tools.machine);
    for (auto& [name, signature] : signatures_) signature.opaque &= usual.at(name).opaque;
    for (const llvm::Function& function : *module) {
      if (!function.isDeclarationForLinker()) functions_.push_back(valid_utf8(function.getName()));
    }
  }

  pb::Comparison run(const pb::Recipe& recipe) {
    const std::string reference = compile_and_link(/*marked=*/true);
    const bool is_stripped = !emulator::has_symbols(build_.linked().content());
    pb::Comparison comparison = compare(
        reference, is_stripped ? link(build_.object(),
                                      {recipe.link_flags().begin(), recipe.link_flags().end()})
                               : build_.linked().content());
    if (first_difference(comparison) != nullptr) excuse_stock_differences(reference, comparison);
    return comparison;
  }

  /// For a winner that cannot be run at all.
  [[nodiscard]] pb::Comparison unknown(const std::string& reason) const {
    pb::Comparison comparison;
    for (const std::string& name : functions_) {
      pb::FunctionComparison& function = *comparison.add_functions();
      function.set_name(name);
      function.set_verdict("unknown");
      function.set_reason(reason);
      const auto size = build_.function_scores().find(name);
      if (size != build_.function_scores().end()) function.set_bytes(size->second);
    }
    return comparison;
  }

 private:
  /// Of the flags that strip a file, linkers obey the last, and this one leaves the symbols.
  std::string link(const std::string& object, const std::vector<std::string>& flags) {
    return tools_.linker().link(object, flags, /*reports=*/false, {"--strip-debug"}).content();
  }

  std::string compile_and_link(bool marked) {
    Context context;
    context.llvm().setDiscardValueNames(true);
    const auto module = parse_bitcode(build_.bitcode(), context);
    llvm::StripDebugInfo(*module);
    drop_choices(*module);
    if (marked) mark_what_is_undefined(*module);
    return link(tools_.generator.compile(*module, tools_.flags()), {});
  }

  pb::Comparison compare(const std::string& first, const std::string& second) {
    emulator::CompareOptions options = watched_by(tools_.monitor);
    options.signatures = &signatures_;
    options.functions = functions_;
    const TimePoint begin = Clock::now();
    pb::Comparison comparison =
        emulator::compare_images(emulator::Image(first), emulator::Image(second), options);
    tools_.monitor.count_run(kStage, Clock::now() - begin);
    return comparison;
  }

  /// Where the stock code generator's plain output differs from the reference too, no choice is at
  /// fault. The input is then one for which the IR is undefined, in a way that no mark shows.
  void excuse_stock_differences(const std::string& reference, pb::Comparison& comparison) {
    for (auto& [name, signature] : signatures_) signature.moved.clear();
    const pb::Comparison stock = compare(reference, compile_and_link(/*marked=*/false));
    for (pb::FunctionComparison& function : *comparison.mutable_functions()) {
      const auto same_name =
          std::ranges::find(stock.functions(), function.name(), &pb::FunctionComparison::name);
      if (function.verdict() != "differs" || same_name == stock.functions().end() ||
          same_name->verdict() != "differs")
        continue;
      function.set_verdict("unknown");
      function.set_reason("two builds by the stock code generator differ as well");
    }
  }

  Toolchain& tools_;
  const pb::Build& build_;
  emulator::Signatures signatures_;
  std::vector<std::string> functions_;
};

}  // namespace

pb::Comparison compare_linked(const pb::Compare& task, Monitor& monitor) {
  emulator::CompareOptions options = watched_by(monitor);
  if (task.time_ms() != 0) options.deadline = Clock::now() + Millis(task.time_ms());
  const auto open = [](const char* name, const pb::Program& file) {
    return with_context(name, [&] { return std::make_unique<emulator::Image>(file.content()); });
  };
  const auto first = open("the first file", task.first());
  const auto second = open("the second file", task.second());
  return emulator::compare_images(*first, *second, options);
}

pb::Comparison run_against_reference(Toolchain& tools, const pb::Recipe& recipe,
                                     const pb::Build& build) {
  if (!build.has_linked() || !(tools.triple.isThumb() || tools.triple.isRISCV()) ||
      !tools.triple.isLittleEndian())
    return {};
  Trial trial(tools, build);
  try {
    return trial.run(recipe);
  } catch (const Error& error) {
    // The reference is larger, and a script may have no room for it.
    return trial.unknown("it has no reference: " + first_line(valid_utf8(error.what())));
  }
}

}  // namespace optswarm
