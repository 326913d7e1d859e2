#include "compiler/guards/placement.h"

#include <llvm/IR/Constants.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include <map>

#include "check/audit/compiled.h"
#include "compiler/guards/promises.h"

namespace optswarm {
namespace {

constexpr const char* kList = "optswarm.placed";

/// Visits what each entry names. Passes number the copies and parts that they make, so a name that
/// the module lacks stands for all that differ from it only by such numbers.
void for_each(llvm::Module& module, const std::vector<pb::Placed>& placed,
              llvm::function_ref<void(llvm::GlobalObject&, const pb::Placed&)> visit) {
  std::map<std::string, const pb::Placed*> by_stem;
  for (const pb::Placed& entry : placed) {
    auto* named = llvm::dyn_cast_or_null<llvm::GlobalObject>(module.getNamedValue(entry.symbol()));
    if (named != nullptr && !named->isDeclaration()) visit(*named, entry);
    if (named == nullptr) by_stem.emplace(audit::stem_of(entry.symbol()), &entry);
  }
  if (by_stem.empty()) return;
  for (llvm::GlobalObject& global : module.global_objects()) {
    const auto found = by_stem.find(audit::stem_of(global.getName()));
    if (found != by_stem.end() && !global.isDeclaration()) visit(global, *found->second);
  }
}

/// The linker would make a section writable, or drop its content, for a variable of another kind.
bool fits(const llvm::GlobalVariable& variable, std::string_view section) {
  const std::string_view family = audit::family_of(section);
  if (family.ends_with("bss"))
    return !variable.isConstant() && variable.getInitializer()->isNullValue();
  return !family.empty() &&
         variable.isConstant() == (family.ends_with("rodata") || family == ".data.rel.ro");
}

}  // namespace

void note_placed(llvm::Module& module, const std::vector<pb::Placed>& placed) {
  llvm::LLVMContext& context = module.getContext();
  for (const pb::Placed& entry : placed) {
    module.getOrInsertNamedMetadata(kList)->addOperand(
        llvm::MDNode::get(context, {llvm::MDString::get(context, entry.symbol()),
                                    llvm::MDString::get(context, entry.section()),
                                    llvm::MDString::get(context, entry.reason())}));
  }
  for_each(module, placed, [](llvm::GlobalObject& global, const pb::Placed& entry) {
    auto* function = llvm::dyn_cast<llvm::Function>(&global);
    if (function != nullptr && !function->hasFnAttribute(kFenced))
      function->addFnAttr(kFenced, entry.reason());
  });
}

std::vector<pb::Placed> placed_in(const llvm::Module& module) {
  std::vector<pb::Placed> placed;
  const llvm::NamedMDNode* list = module.getNamedMetadata(kList);
  if (list == nullptr) return placed;
  for (const llvm::MDNode* node : list->operands()) {
    const auto text = [&](unsigned index) {
      const auto* string = index < node->getNumOperands()
                               ? llvm::dyn_cast_or_null<llvm::MDString>(node->getOperand(index))
                               : nullptr;
      return string != nullptr ? string->getString().str() : "";
    };
    pb::Placed& entry = placed.emplace_back();
    entry.set_symbol(text(0));
    entry.set_section(text(1));
    entry.set_reason(text(2));
  }
  return placed;
}

void hold_placed_variables(llvm::Module& module) {
  std::vector<llvm::GlobalValue*> held;
  for_each(module, placed_in(module), [&](llvm::GlobalObject& global, const pb::Placed& entry) {
    auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(&global);
    if (variable == nullptr) return;
    if (!variable->hasSection() && fits(*variable, entry.section()))
      variable->setSection(entry.section());
    held.push_back(variable);
  });
  if (!held.empty()) llvm::appendToCompilerUsed(module, held);
}

void hold_all_placed(llvm::Module& module) {
  hold_placed_variables(module);
  std::vector<llvm::GlobalValue*> held;
  for_each(module, placed_in(module), [&](llvm::GlobalObject& global, const pb::Placed& entry) {
    auto* function = llvm::dyn_cast<llvm::Function>(&global);
    if (function == nullptr) return;
    function->setSection(entry.section());
    function->removeFnAttr(llvm::Attribute::AlwaysInline);
    function->addFnAttr(llvm::Attribute::NoInline);
    held.push_back(function);
  });
  if (!held.empty()) llvm::appendToCompilerUsed(module, held);
}

}  // namespace optswarm
