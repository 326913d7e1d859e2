#include "machine/arch/attributes.h"

#include <llvm/IR/Module.h>

#include <array>

namespace optswarm::machine {
namespace {

bool is_choice(llvm::Attribute attribute) {
  static constexpr std::array<llvm::StringRef, 13> kChoices{
      kSkip,          kSet,         kUse,
      kConvention,    kOrderBlocks, kChooseRegisters,
      kOutline,       kShareFrames, kOrderFunctions,
      kShareLiterals, kMakeAlike,   kRewrite,
      kJoinUnwinding};
  return attribute.isStringAttribute() && llvm::any_of(kChoices, [&](llvm::StringRef start) {
           return attribute.getKindAsString().starts_with(start);
         });
}

}  // namespace

bool is_guarded(const llvm::Function& function) {
  return function.getParent()->getModuleFlag(kUnguarded) == nullptr;
}

bool has_choices(const llvm::Function& function) {
  return llvm::any_of(function.getAttributes().getFnAttrs(), is_choice);
}

void drop_choices(llvm::Function& function) {
  for (const llvm::Attribute attribute : function.getAttributes().getFnAttrs()) {
    if (is_choice(attribute)) function.removeFnAttr(attribute.getKindAsString());
  }
}

bool is_packed(const llvm::Function* function) {
  // The linker may drop an exported function, and it merges unwind entries only by the section.
  return function != nullptr &&
         function->getFnAttribute(kOrderFunctions).getValueAsString() == kAdmitted &&
         function->hasFnAttribute(kOutline) && function->hasLocalLinkage() &&
         !function->hasComdat() && !function->needsUnwindTableEntry();
}

}  // namespace optswarm::machine
