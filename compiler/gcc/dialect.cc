#include "compiler/gcc/dialect.h"

#include <fmt/format.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/gcc/evaluation_order.h"
#include "compiler/ir/compat.h"

namespace optswarm::gcc {
namespace {

/// GCC reads a device's bit-field at the width of its type. Clang does so only for Arm.
bool has_volatile_bit_field(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& one) {
    return one.isVolatile() && one.getName().starts_with("bf.load");
  });
}

/// GCC copies a device's registers word by word, where LLVM may call memcpy.
bool copies_volatile_structure(const llvm::Function& function) {
  const auto may_be_device = [](const llvm::Value* pointer) {
    const llvm::Value* object = llvm::getUnderlyingObject(pointer);
    const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(object);
    return global != nullptr ? global->hasSection() || global->isDeclaration()
                             : !llvm::isa<llvm::AllocaInst>(object);
  };
  return llvm::any_of(llvm::instructions(function), [&](const llvm::Instruction& one) {
    const auto* call = llvm::dyn_cast<llvm::MemIntrinsic>(&one);
    if (call == nullptr || !call->isVolatile()) return false;
    const auto* length = llvm::dyn_cast<llvm::ConstantInt>(call->getLength());
    const bool is_one_access = length != nullptr && length->getValue().ule(4) &&
                               length->getZExtValue() <= call->getDestAlign().valueOrOne().value();
    return !is_one_access &&
           (may_be_device(call->getDest()) ||
            (llvm::isa<llvm::MemTransferInst>(call) && may_be_device(call->getArgOperand(1))));
  });
}

/// In C, GCC computes with one at its own width, and clang at that of its type.
bool has_wide_bit_field(const llvm::Module& module) {
  llvm::DebugInfoFinder finder;
  finder.processModule(module);
  return llvm::any_of(finder.types(), [](const llvm::DIType* type) {
    return type->isBitField() && type->getSizeInBits() > 32 && type->getSizeInBits() < 64;
  });
}

}  // namespace

std::optional<std::string> open_meaning(const llvm::Module& module) {
  for (const llvm::Function& function : module) {
    const std::string name = function.getName().str();
    if (triple_of(module).isRISCV() && has_volatile_bit_field(function))
      return name + " uses a volatile bit-field, which clang may access at another width";
    if (copies_volatile_structure(function))
      return name + " copies a volatile structure, which clang may do in other steps";
  }
  if (has_wide_bit_field(module)) return "it has a bit-field that is wider than int";
  if (const llvm::Function* function = depends_on_order(module)) {
    return fmt::format(
        "an expression in {} may depend on the order in which its parts are worked out",
        function->getName().str());
  }
  return std::nullopt;
}

}  // namespace optswarm::gcc
