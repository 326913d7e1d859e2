#pragma once

#include <cstdint>

namespace llvm {
class Function;
}

namespace optswarm {

/// Things that a function may contain. A pass that needs one is not run on a function without it.
/// Catalogs store these bits, so they keep their values.
enum Feature : uint16_t {
  kLoop = 1 << 0,
  kBranch = 1 << 1,
  kAlloca = 1 << 2,
  kSwitch = 1 << 3,
  kStore = 1 << 4,
  kCall = 1 << 5,
  kFloat = 1 << 6,
  kRemainder = 1 << 7,
  kAssume = 1 << 8,
  /// llvm.expect, llvm.is.constant or llvm.objectsize.
  kHint = 1 << 9,
  kVector = 1 << 10,
  kAnnotation = 1 << 11,
};

/// What is needed to tell, without running it, that a pass has nothing to do.
struct FunctionFacts {
  uint64_t hash = 0;
  uint32_t instructions = 0;
  uint32_t features = 0;
};

FunctionFacts facts_of(const llvm::Function& function, uint64_t hash);

/// As Function::getInstructionCount, without its indirect call for each instruction.
uint32_t instructions_of(const llvm::Function& function);

inline bool has_all(uint32_t features, uint32_t needs) { return (features & needs) == needs; }

}  // namespace optswarm
