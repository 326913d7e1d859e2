// Shrinks the constant tables that are only ever indexed and loaded from. Each field becomes as
// narrow as its values allow, and one that nothing reads goes.
//
//   static const struct { int bits; const char* name; } table[] = {{5, "a"}, {9, "b"}};
//   return table[i].bits;                          ->   static const uint8_t table[] = {5, 9};
#pragma once

#include <llvm/IR/PassManager.h>

namespace optswarm {

inline constexpr llvm::StringLiteral kShrinkTables = "optswarm-shrink-tables";

struct ShrinkTables : llvm::PassInfoMixin<ShrinkTables> {
  static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& analyses);
};

}  // namespace optswarm
