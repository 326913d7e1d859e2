#pragma once

#include <llvm/IR/PassManager.h>

#include <optional>
#include <string>

namespace optswarm {

/// A step of a final pipeline. It opens the functions whose code may move to one of our passes on
/// machine code.
struct AskFor : llvm::PassInfoMixin<AskFor> {
  /// Nothing if no such pass has this name.
  static std::optional<AskFor> named(llvm::StringRef name);
  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& analyses) const;
  std::string pass;
};

}  // namespace optswarm
