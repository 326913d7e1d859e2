#include "compiler/guards/wrapping.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

namespace optswarm {

bool forgets_wrapping(const std::string& passes) {
  return llvm::any_of(std::array{"slsr", "separate-const-offset-from-gep", "nary-reassociate"},
                      [&](const char* pass) { return passes.find(pass) != std::string::npos; });
}

bool has_wrapping_index(const llvm::Function& function) {
  const auto wraps = [](const llvm::Value* value, bool is_signed) {
    const auto* sum = llvm::dyn_cast<llvm::OverflowingBinaryOperator>(value);
    return sum != nullptr && !(is_signed ? sum->hasNoSignedWrap() : sum->hasNoUnsignedWrap());
  };
  const unsigned width = function.getParent()->getDataLayout().getIndexSizeInBits(0);
  return llvm::any_of(llvm::instructions(function), [&](const llvm::Instruction& instruction) {
    if (llvm::isa<llvm::SExtInst, llvm::ZExtInst>(instruction))
      return wraps(instruction.getOperand(0), llvm::isa<llvm::SExtInst>(instruction));
    return llvm::isa<llvm::GetElementPtrInst>(instruction) &&
           llvm::any_of(instruction.operand_values(), [&](const llvm::Value* index) {
             return index->getType()->getScalarSizeInBits() < width && wraps(index, true);
           });
  });
}

}  // namespace optswarm
