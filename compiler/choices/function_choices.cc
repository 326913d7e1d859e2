#include "compiler/choices/function_choices.h"

#include <llvm/IR/InstrTypes.h>
#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "compiler/choices/targets.h"
#include "compiler/ir/compat.h"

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
  for (const Knob& knob : profile_for(triple_of(module)).link_attributes) {
    const auto [name, value] = llvm::StringRef(knob.text).split('=');
    for (llvm::Function& function : module) {
      if (function.isDeclaration() || !function.hasFnAttribute(name) ||
          function.getFnAttribute(name).getValueAsString() != value)
        continue;
      const std::string subject(knob.subject);
      if (knob.kind == Knob::Kind::kSkip) {
        // LLVM asks by a pass's short name, or by its long one.
        std::vector<std::string>& skipped = choices_[function.getName()].skipped;
        skipped.push_back(subject);
        if (const auto* pass = llvm::PassRegistry::getPassRegistry()->getPassInfo(subject))
          skipped.push_back(pass->getPassName().str());
      } else if (knob.kind == Knob::Kind::kOption) {
        choices_[function.getName()].flags.push_back(subject);
      } else if (knob.kind == Knob::Kind::kFeature) {
        const llvm::StringRef own = function.getFnAttribute("target-features").getValueAsString();
        function.addFnAttr("target-features", (own + (own.empty() ? "+" : ",+") + subject).str());
      }
    }
  }
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() && function.hasFnAttribute(kNeverReturns))
      function.setDoesNotReturn();
  }
  const Knob promotes = knobs::option(kPromoteConstants);
  if (llvm::any_of(module, [&](const llvm::Function& one) {
        return one.hasFnAttribute(llvm::StringRef(promotes.text).split('=').first);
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
