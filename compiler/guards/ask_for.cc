#include "compiler/guards/ask_for.h"

#include "compiler/guards/kept.h"
#include "machine/packing.h"

namespace optswarm {

std::optional<AskFor> AskFor::named(llvm::StringRef name) {
  using namespace machine;
  if (!llvm::is_contained({kOutline, kShareFrames, kOrderFunctions, kShareLiterals}, name))
    return std::nullopt;
  return AskFor{{}, name.str()};
}

llvm::PreservedAnalyses AskFor::run(llvm::Module& module,
                                    llvm::ModuleAnalysisManager& /*analyses*/) const {
  const Promises promises(module);
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.hasSection() || is_kept(function)) continue;
    if (pass == machine::kOrderFunctions || promises.of(function).level == Promise::kNone)
      function.addFnAttr(pass);
  }
  if (pass == machine::kOrderFunctions) machine::admit_to_packing(module);
  return llvm::PreservedAnalyses::none();
}

}  // namespace optswarm
