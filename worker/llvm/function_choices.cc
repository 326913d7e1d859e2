#include "worker/llvm/function_choices.h"

#include <llvm/IR/InstrTypes.h>
#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "worker/llvm/compat.h"
#include "worker/llvm/targets.h"

namespace optswarm {

void limit_promotion(llvm::Module& module) {
  std::vector<llvm::GlobalValue*> held;
  for (llvm::GlobalVariable& variable : module.globals()) {
    const bool open =
        variable.isConstant() && variable.hasLocalLinkage() && variable.hasGlobalUnnamedAddr();
    const auto* call =
        variable.hasOneUse() ? llvm::dyn_cast<llvm::CallBase>(variable.user_back()) : nullptr;
    if (open && (call == nullptr || call->isInlineAsm() || variable.hasSection() ||
                 variable.hasImplicitSection()))
      held.push_back(&variable);
  }
  if (!held.empty()) llvm::appendToCompilerUsed(module, held);
}

FunctionChoices::FunctionChoices(llvm::Module& module)
    : context_(module.getContext()), before_(context_.getOptPassGate()) {
  // Only what the profile offers counts, whatever else an input may carry.
  for (const TargetProfile::Knob& knob : profile_for(triple_of(module)).link_attributes) {
    const auto [name, value] = llvm::StringRef(knob.text).split('=');
    for (llvm::Function& function : module) {
      if (function.isDeclaration() || !function.hasFnAttribute(name) ||
          function.getFnAttribute(name).getValueAsString() != value)
        continue;
      llvm::StringRef choice = knob.text;
      if (choice.consume_front(kSkip)) {
        // LLVM asks by a pass's short name, or by its long one.
        std::vector<std::string>& skipped = choices_[function.getName()].skipped;
        skipped.push_back(choice.str());
        if (const llvm::PassInfo* pass = llvm::PassRegistry::getPassRegistry()->getPassInfo(choice))
          skipped.push_back(pass->getPassName().str());
      }
      if (choice.consume_front(kSet)) choices_[function.getName()].flags.push_back(choice.str());
      if (!choice.consume_front(kUse)) continue;
      const std::string own = function.getFnAttribute("target-features").getValueAsString().str();
      function.addFnAttr("target-features", own + (own.empty() ? "+" : ",+") + choice.str());
    }
  }
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() && function.hasFnAttribute(kNeverReturns))
      function.setDoesNotReturn();
  }
  if (llvm::any_of(module, [](const llvm::Function& one) {
        return one.hasFnAttribute(llvm::StringRef(kPromoteConstants).split('=').first);
      }))
    limit_promotion(module);
  context_.setOptPassGate(*this);
}

FunctionChoices::~FunctionChoices() { context_.setOptPassGate(before_); }

bool FunctionChoices::allows(llvm::StringRef pass, llvm::StringRef unit) const {
  // A loop's description does not name its function, whose turn it still is.
  if (!unit.starts_with("loop")) {
    const auto found =
        unit.consume_front("function (") ? choices_.find(unit.drop_back()) : choices_.end();
    const Choices* next = found != choices_.end() ? &found->second : nullptr;
    if (std::exchange(current_, next) != next) {
      flags_.reset();
      for (size_t i = 0; next != nullptr && i < next->flags.size(); ++i) flags_.set(next->flags[i]);
    }
  }
  return current_ == nullptr || !llvm::is_contained(current_->skipped, pass);
}

}  // namespace optswarm
