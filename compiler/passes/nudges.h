// Nudges: changes to one place of a function. A pass changes every place that it can, and in a
// large function gains at some and loses at others. Nudges let a long search go on from there.
#pragma once

#include <llvm/IR/PassManager.h>

#include <optional>
#include <string>

namespace optswarm {

/// The number of a nudge says what it does, and with the function's code also where.
inline constexpr unsigned kNudges = 250;

/// Such as "optswarm-nudge<7>".
std::string nudge_name(unsigned number);

struct Nudge : llvm::PassInfoMixin<Nudge> {
  static std::optional<Nudge> named(llvm::StringRef name);
  llvm::PreservedAnalyses run(llvm::Function& function,
                              llvm::FunctionAnalysisManager& analyses) const;
  unsigned number = 0;
};

}  // namespace optswarm
