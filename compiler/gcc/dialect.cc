#include "compiler/gcc/dialect.h"

#include <fmt/format.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/ir/compat.h"
#include "compiler/ir/machines.h"
#include "compiler/passes/pass_runner.h"

namespace optswarm::gcc {
namespace {

/// GCC reads a device's bit-field at the width of its type. Clang does so only for Arm.
bool has_volatile_bit_field(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& one) {
    return one.isVolatile() && one.getName().starts_with("bf.load");
  });
}

/// What working out one argument does to memory that another could see.
struct Effects {
  bool reads = false;
  bool writes = false;
};

/// The front end passes values from one statement to the next through variables. So all that a
/// value is made of lies within its own expression.
void add_effects(const llvm::Value* value, const llvm::Module& inferred, Effects& effects,
                 llvm::DenseSet<const llvm::Value*>& seen) {
  const auto* one = llvm::dyn_cast<llvm::Instruction>(value);
  if (one == nullptr || !seen.insert(one).second) return;
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(one)) {
    const llvm::Value* object = llvm::getUnderlyingObject(load->getPointerOperand());
    const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(object);
    const bool is_private =
        llvm::isa<llvm::AllocaInst>(object) && llvm::all_of(object->users(), [&](const auto* user) {
          return llvm::getLoadStorePointerOperand(user) == object ||
                 llvm::isa<llvm::IntrinsicInst>(user);
        });
    effects.reads |= !is_private && (global == nullptr || !global->isConstant());
  } else if (const auto* call = llvm::dyn_cast<llvm::CallBase>(one)) {
    const llvm::Function* callee = inferred.getFunction(call->getCalledOperand()->getName());
    effects.reads |= callee == nullptr || !callee->doesNotAccessMemory();
    effects.writes |= callee == nullptr || !callee->onlyReadsMemory();
  }
  for (const llvm::Value* operand : one->operands()) add_effects(operand, inferred, effects, seen);
}

bool depends_on_order(const llvm::CallBase& call, const llvm::Module& inferred) {
  Effects before;
  for (const llvm::Value* argument : call.args()) {
    Effects own;
    llvm::DenseSet<const llvm::Value*> seen;
    add_effects(argument, inferred, own, seen);
    if ((own.writes && before.reads) || (own.reads && before.writes)) return true;
    before = {.reads = before.reads || own.reads, .writes = before.writes || own.writes};
  }
  return false;
}

bool is_from_header(const llvm::Function& function) {
  return function.hasLinkOnceODRLinkage() || function.hasAvailableExternallyLinkage();
}

/// On x86, GCC works out the last argument first, and no emulator of ours would see the difference.
std::optional<std::string> open_order(const llvm::Module& module) {
  const auto inferred = llvm::CloneModule(module);
  // Passes infer nothing of a function that has copies elsewhere.
  for (llvm::Function& function : *inferred) {
    if (is_from_header(function)) function.setLinkage(llvm::GlobalValue::ExternalLinkage);
  }
  const auto machine = make_machine(triple_of(module), llvm::CodeGenOptLevel::None);
  PassRunner(*machine).run("inferattrs,cgscc(function(sroa),function-attrs)", *inferred);
  for (const llvm::Function& function : module) {
    // The standard library is written for any compiler.
    if (is_from_header(function) &&
        llvm::demangle(function.getName()).find("std::") != std::string::npos)
      continue;
    for (const llvm::Instruction& one : llvm::instructions(function)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&one);
      if (call != nullptr && depends_on_order(*call, *inferred)) {
        return fmt::format("a call in {} may depend on the order of its arguments",
                           function.getName().str());
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> open_meaning(const llvm::Module& module) {
  const llvm::Triple triple = triple_of(module);
  if (triple.isX86()) return open_order(module);
  if (!triple.isRISCV()) return std::nullopt;
  const auto found = llvm::find_if(module, has_volatile_bit_field);
  if (found == module.end()) return std::nullopt;
  return fmt::format("{} uses a volatile bit-field, which clang may access at another width",
                     found->getName().str());
}

}  // namespace optswarm::gcc
