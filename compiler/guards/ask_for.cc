#include "compiler/guards/ask_for.h"

#include "compiler/guards/kept.h"
#include "machine/packing.h"
#include "machine/rewriting.h"

namespace optswarm {

std::optional<AskFor> AskFor::named(llvm::StringRef name) {
  using namespace machine;
  if (!llvm::is_contained({kOutline, kShareFrames, kOrderFunctions, kShareLiterals, kMakeAlike,
                           kRewrite, kRewriteUnaided, kJoinUnwinding},
                          name))
    return std::nullopt;
  return AskFor{{}, name.str()};
}

llvm::PreservedAnalyses AskFor::run(llvm::Module& module,
                                    llvm::ModuleAnalysisManager& /*analyses*/) const {
  const Promises promises(module);
  const bool joins = pass == machine::kJoinUnwinding;
  // It answers with the start of the entry, which would be another function's.
  if (joins && module.getFunction("_Unwind_FindEnclosingFunction") != nullptr)
    return llvm::PreservedAnalyses::all();
  const auto needed = joins ? machine::needed_together(module) : llvm::SetVector<llvm::Value*>();
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.hasSection() || is_kept(function) ||
        (joins && !needed.contains(&function)))
      continue;
    if (pass != machine::kOrderFunctions && promises.of(function).level != Promise::kNone) continue;
    pass == machine::kRewriteUnaided ? function.addFnAttr(machine::kRewrite, pass)
                                     : function.addFnAttr(pass);
  }
  if (pass == machine::kOrderFunctions) machine::admit_to_packing(module);
  return llvm::PreservedAnalyses::none();
}

}  // namespace optswarm
