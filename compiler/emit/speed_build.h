// The steps of a recipe with tweaks that come before its pipeline.
#pragma once

#include <optional>
#include <set>

#include "compiler/emit/toolchain.h"
#include "compiler/ir/llvm_options.h"
#include "compiler/passes/run_loops.h"

namespace optswarm {

/// Brings a module to the form that profiles and tweaks refer to: tidied, and with small functions
/// inlined, as clang has it before it counts. If it `keeps_functions`, the baseline runs first.
void simplify_for_speed(const Toolchain& tools, llvm::Module& module, bool keeps_functions);

/// The options that a recipe's tweaks set, while it lives; and a runner that sees them.
class SpeedBuild {
 public:
  /// Applies the profile and the tweaks to `module`.
  SpeedBuild(const Toolchain& tools, const pb::Recipe& recipe, llvm::Module& module);

  PassRunner& runner() { return *runner_; }
  /// The functions that have changed, and so go without their tweaks.
  [[nodiscard]] const std::set<std::string>& stale() const { return stale_; }

 private:
  ScopedFlags flags_;
  std::optional<RunLoopsOnly> run_loops_;
  std::optional<PassRunner> runner_;
  std::set<std::string> stale_;
};

}  // namespace optswarm
