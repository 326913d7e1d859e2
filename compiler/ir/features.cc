#include "compiler/ir/features.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Intrinsics.h>

namespace optswarm {
namespace {

uint32_t features_of(const llvm::CallBase& call) {
  switch (call.getIntrinsicID()) {
    case llvm::Intrinsic::assume:
      return kCall | kAssume;
    case llvm::Intrinsic::expect:
    case llvm::Intrinsic::expect_with_probability:
    case llvm::Intrinsic::is_constant:
    case llvm::Intrinsic::objectsize:
      return kCall | kHint;
    default:
      return kCall | (call.mayWriteToMemory() ? kStore : 0);
  }
}

uint32_t features_of(const llvm::Instruction& instruction) {
  switch (instruction.getOpcode()) {
    case llvm::Instruction::Alloca:
      return kAlloca;
    case llvm::Instruction::Switch:
      return kSwitch;
    case llvm::Instruction::Store:
      return kStore | (instruction.getOperand(0)->getType()->isVectorTy() ? kVector : 0);
    case llvm::Instruction::SRem:
    case llvm::Instruction::URem:
      return kRemainder;
    case llvm::Instruction::FCmp:
    case llvm::Instruction::FPToSI:
    case llvm::Instruction::FPToUI:
      return kFloat;
    case llvm::Instruction::ExtractElement:
      return kVector;
    default:
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      return call != nullptr ? features_of(*call) : 0;
  }
}

bool counts(const llvm::Instruction& instruction) {
  return !llvm::isa<llvm::CallInst>(instruction) || !instruction.isDebugOrPseudoInst();
}

}  // namespace

uint32_t instructions_of(const llvm::Function& function) {
  uint32_t count = 0;
  for (const llvm::BasicBlock& block : function) {
    for (const llvm::Instruction& instruction : block) count += counts(instruction) ? 1 : 0;
  }
  return count;
}

FunctionFacts facts_of(const llvm::Function& function, uint64_t hash) {
  uint32_t features = 0;
  uint32_t count = 0;
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    count += counts(instruction) ? 1 : 0;
    features |= features_of(instruction);
    if (instruction.getType()->isFPOrFPVectorTy()) features |= kFloat;
    if (instruction.getType()->isVectorTy()) features |= kVector;
    if (instruction.hasMetadata(llvm::LLVMContext::MD_annotation)) features |= kAnnotation;
  }
  if (&function.front() != &function.back()) {
    llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
    llvm::FindFunctionBackedges(function, back_edges);
    features |= back_edges.empty() ? kBranch : kBranch | kLoop;
  }
  return {.hash = hash, .instructions = count, .features = features};
}

}  // namespace optswarm
