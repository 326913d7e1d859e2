#include "compiler/gcc/evaluation_order.h"

#include <llvm/ADT/SetVector.h>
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

using Variables = llvm::DenseSet<const llvm::Value*>;

bool is_from_header(const llvm::Function& function) {
  return function.hasLinkOnceODRLinkage() || function.hasAvailableExternallyLinkage();
}

/// The loads and calls that one operand is made of.
struct Part {
  /// The front end passes values from one statement to the next through variables. So all that a
  /// value is made of lies within its own expression.
  explicit Part(const llvm::Value* operand) {
    llvm::SmallSetVector<const llvm::Value*, 8> all;
    all.insert(operand);
    for (size_t i = 0; i < all.size(); ++i) {
      const auto* one = llvm::dyn_cast<llvm::Instruction>(all[i]);
      if (one == nullptr) continue;
      if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(one)) loads.push_back(load);
      if (const auto* call = llvm::dyn_cast<llvm::CallBase>(one)) calls.push_back(call);
      all.insert(one->value_op_begin(), one->value_op_end());
    }
  }

  std::vector<const llvm::LoadInst*> loads;
  std::vector<const llvm::CallBase*> calls;
};

class Expressions {
 public:
  explicit Expressions(const llvm::Module& module) {
    if (!triple_of(module).isX86()) return;
    inferred_ = llvm::CloneModule(module);
    // Passes infer nothing of a function that has copies elsewhere.
    for (llvm::Function& function : *inferred_) {
      if (is_from_header(function)) function.setLinkage(llvm::GlobalValue::ExternalLinkage);
    }
    const auto machine = make_machine(triple_of(module), llvm::CodeGenOptLevel::None);
    PassRunner(*machine).run("inferattrs,cgscc(function(sroa),function-attrs)", *inferred_);
  }

  bool is_open(const llvm::Instruction& one) {
    if (!llvm::isa<llvm::CallBase, llvm::BinaryOperator, llvm::CmpInst, llvm::StoreInst>(one))
      return false;
    const std::vector<Part> parts(one.value_op_begin(), one.value_op_end());
    for (const Part& part : parts) {
      for (const Part& other : parts) {
        if (&part == &other) continue;
        if (llvm::any_of(part.calls, [&](const auto* call) { return disturbs(*call, other, one); }))
          return true;
      }
    }
    return false;
  }

 private:
  bool disturbs(const llvm::CallBase& call, const Part& other, const llvm::Instruction& whole) {
    const bool is_backwards = inferred_ != nullptr && llvm::isa<llvm::CallBase>(whole) &&
                              !effects_of(call).onlyReadsMemory();
    for (const llvm::LoadInst* load : other.loads) {
      // Both compilers make the call first in `n += next()`.
      if (llvm::isa<llvm::BinaryOperator, llvm::CmpInst>(whole) &&
          load->getParent() == call.getParent() && call.comesBefore(load))
        continue;
      const llvm::Value* object = llvm::getUnderlyingObject(load->getPointerOperand());
      if (stored_by(call.getCalledFunction()).contains(object) ||
          (is_backwards && is_given(call, object)))
        return true;
    }
    return is_backwards && llvm::any_of(other.calls, [&](const llvm::CallBase* second) {
             return !effects_of(*second).doesNotAccessMemory();
           });
  }

  /// Whether the call gets the object's address, or a pointer from the same variable.
  static bool is_given(const llvm::CallBase& call, const llvm::Value* object) {
    const auto source = [](const llvm::Value* pointer) {
      return std::pair(
          llvm::isa<llvm::LoadInst>(pointer),
          llvm::isa<llvm::LoadInst>(pointer) ? llvm::getLoadStorePointerOperand(pointer) : pointer);
    };
    return llvm::any_of(call.args(), [&](const llvm::Value* argument) {
      return argument->getType()->isPointerTy() &&
             source(llvm::getUnderlyingObject(argument)) == source(object);
    });
  }

  [[nodiscard]] llvm::MemoryEffects effects_of(const llvm::CallBase& call) const {
    const llvm::Function* callee = inferred_->getFunction(call.getCalledOperand()->getName());
    return callee != nullptr ? callee->getMemoryEffects() : llvm::MemoryEffects::unknown();
  }

  /// The global variables that a function, or what it calls in its unit, stores to by name.
  const Variables& stored_by(const llvm::Function* function) {
    const auto [known, fresh] = stored_.try_emplace(function);
    if (!fresh || function == nullptr) return known->second;
    Variables& stored = known->second;
    for (const llvm::Instruction& one : llvm::instructions(*function)) {
      if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&one)) {
        const llvm::Value* object = llvm::getUnderlyingObject(store->getPointerOperand());
        if (llvm::isa<llvm::GlobalVariable>(object)) stored.insert(object);
      } else if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&one)) {
        const Variables deeper = stored_by(call->getCalledFunction());
        stored.insert(deeper.begin(), deeper.end());
      }
    }
    return stored;
  }

  /// Only for x86: a copy in which passes have found out what each function does to memory.
  std::unique_ptr<llvm::Module> inferred_;
  std::map<const llvm::Function*, Variables> stored_;
};

}  // namespace

const llvm::Function* depends_on_order(const llvm::Module& module) {
  Expressions expressions(module);
  for (const llvm::Function& function : module) {
    // The standard library is written for any compiler.
    if (is_from_header(function) &&
        llvm::demangle(function.getName()).find("std::") != std::string::npos)
      continue;
    for (const llvm::Instruction& one : llvm::instructions(function)) {
      if (expressions.is_open(one)) return &function;
    }
  }
  return nullptr;
}

}  // namespace optswarm::gcc
