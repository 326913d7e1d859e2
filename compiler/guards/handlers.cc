#include "compiler/guards/handlers.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Support/Regex.h>

#include "compiler/ir/compat.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Functions = llvm::SetVector<const llvm::Function*>;

constexpr const char* kHandlerMark = "optswarm-handler";

const llvm::Function* function_behind(const llvm::Value& value) {
  return llvm::dyn_cast<llvm::Function>(value.stripPointerCastsAndAliases());
}

bool returns(const llvm::Function& function) {
  return !function.doesNotReturn() && llvm::any_of(function, [](const llvm::BasicBlock& block) {
    return llvm::isa<llvm::ReturnInst>(block.getTerminator());
  });
}

/// `handler` comes first.
Functions reached_from(const llvm::Function& handler) {
  Functions reached;
  reached.insert(&handler);
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const llvm::Instruction& one : llvm::instructions(*reached[next])) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&one);
      const llvm::Function* callee =
          call != nullptr ? function_behind(*call->getCalledOperand()) : nullptr;
      if (callee != nullptr && (returns(*callee) || callee->getName() == "main"))
        reached.insert(callee);
    }
  }
  return reached;
}

void add_entries(const llvm::Constant& table, Functions& listed) {
  if (const llvm::Function* function = function_behind(table)) listed.insert(function);
  if (llvm::isa<llvm::GlobalValue>(table)) return;
  for (const llvm::Value* part : table.operand_values()) {
    if (const auto* constant = llvm::dyn_cast<llvm::Constant>(part)) add_entries(*constant, listed);
  }
}

/// A Cortex-M's table begins with the top of the stack, and then has the reset's handler.
bool begins_with_stack(const llvm::Constant& table) {
  const llvm::Constant* first = &table;
  while (llvm::isa<llvm::ConstantAggregate>(first)) first = first->getAggregateElement(0U);
  return function_behind(*first) == nullptr && !first->isNullValue();
}

bool is_named_for_reset(const llvm::Function& function) {
  static const llvm::Regex reset("^_*(start$|(default_|isr_)?reset)", llvm::Regex::IgnoreCase);
  return reset.match(function.getName());
}

/// On a Cortex-M a handler is a plain function. The patterns are those of CMSIS, the vendors'
/// start-up files, libopencm3, picolibc and cortex-m-rt.
Functions handlers_by_name(const llvm::Module& module) {
  static const llvm::Regex table("vector|intvec|isr_?tab|interrupt", llvm::Regex::IgnoreCase);
  static const llvm::Regex handler("(_Handler|IRQHandler|_isr|_ISR|_irq_handler)$");
  Functions found;
  for (const llvm::GlobalVariable& variable : module.globals()) {
    // C++ has other vectors, with tables of virtual functions.
    if (!variable.hasInitializer() ||
        !(table.match(variable.getSection()) ||
          (!variable.getName().starts_with("_Z") && table.match(variable.getName()))))
      continue;
    Functions entries;
    add_entries(*variable.getInitializer(), entries);
    const bool has_reset = !entries.empty() && begins_with_stack(*variable.getInitializer());
    found.insert(entries.begin() + (has_reset ? 1 : 0), entries.end());
  }
  for (const llvm::Function& function : module) {
    // The table may be assembly. A function that is only called, as Error_Handler is, is in none.
    if (handler.match(function.getName()) && function.arg_empty() &&
        (function.hasAddressTaken() || function.use_empty()))
      found.insert(&function);
  }
  return found;
}

std::optional<llvm::StringRef> entry_attribute(const llvm::Function& function) {
  for (const llvm::StringRef name : {"interrupt", "signal"}) {
    if (function.hasFnAttribute(name)) return name;
  }
  return std::nullopt;
}

}  // namespace

void mark_handlers(llvm::Module& module) {
  const llvm::Triple triple = triple_of(module);
  const Functions named = triple.getOS() == llvm::Triple::UnknownOS && !triple.isWasm()
                              ? handlers_by_name(module)
                              : Functions();
  const llvm::Function* const main = module.getFunction("main");
  for (llvm::Function& function : module) {
    if ((entry_attribute(function) || named.contains(&function)) && returns(function) &&
        !is_named_for_reset(function) && !reached_from(function).contains(main))
      function.addFnAttr(kHandlerMark);
  }
}

std::map<std::string, std::string> handlers_and_callees(const llvm::Module& module) {
  std::map<std::string, std::string> reasons;
  for (const llvm::Function& handler : module) {
    if (!handler.hasFnAttribute(kHandlerMark)) continue;
    const std::string name = handler.getName().str();
    const auto attribute = entry_attribute(handler);
    reasons[name] =
        attribute ? "it has the attribute " + attribute->str() : "it is an interrupt handler";
    for (const llvm::Function* callee : reached_from(handler)) {
      reasons.try_emplace(callee->getName().str(),
                          "the interrupt handler " + valid_utf8(name) + " calls it");
    }
  }
  return reasons;
}

}  // namespace optswarm
