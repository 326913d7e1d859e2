#include "compiler/ir/extract.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/ir/modules.h"

namespace optswarm {
namespace {

using llvm::dyn_cast;
using llvm::GlobalValue;
using llvm::GlobalVariable;

/// Every copy of a function repeats the constants that it can fold, so they are limited.
constexpr size_t kMaxInitializerParts = 512;
constexpr uint64_t kMaxOwnedBytes = 4096;

uint64_t bytes_of(const GlobalVariable& variable) {
  return variable.getParent()->getDataLayout().getTypeAllocSize(variable.getValueType());
}

/// Whether a copy of `function` can take this initializer along.
bool is_portable(const llvm::Constant& initializer, const llvm::Function* function) {
  llvm::SmallVector<const llvm::Value*> parts{&initializer};
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto* label = dyn_cast<llvm::BlockAddress>(parts[i]);
    if (label != nullptr && label->getFunction() != function) return false;
    if (label != nullptr || llvm::isa<GlobalValue>(parts[i])) continue;
    const auto* part = llvm::cast<llvm::Constant>(parts[i]);
    if (parts.size() + part->getNumOperands() > kMaxInitializerParts) return false;
    parts.append(part->value_op_begin(), part->value_op_end());
  }
  return true;
}

/// The one function that uses `variable`, or null.
const llvm::Function* only_user(const GlobalVariable& variable) {
  const llvm::Function* only = nullptr;
  llvm::SmallVector<const llvm::User*> users(variable.users());
  while (!users.empty()) {
    const llvm::User* user = users.pop_back_val();
    if (const auto* instruction = dyn_cast<llvm::Instruction>(user)) {
      if (only != nullptr && only != instruction->getFunction()) return nullptr;
      only = instruction->getFunction();
    } else if (llvm::isa<GlobalValue>(user)) {
      return nullptr;
    } else {
      users.append(user->user_begin(), user->user_end());
    }
  }
  return only;
}

void copy_binding(const GlobalValue& from, GlobalValue& to) {
  to.setVisibility(from.getVisibility());
  to.setUnnamedAddr(from.getUnnamedAddr());
  to.setThreadLocalMode(from.getThreadLocalMode());
  to.setDLLStorageClass(from.getDLLStorageClass());
  to.setDSOLocal(from.isDSOLocal());
}

/// Copies one function, and makes each global as the copy first meets it.
class Copier final : llvm::ValueMaterializer {
 public:
  using Owns = llvm::function_ref<bool(const GlobalVariable&)>;

  Copier(const llvm::Function& source, Owns owns) : source_(source), owns_(owns) {}

  LoneFunction run() {
    const llvm::Module& from = *source_.getParent();
    module_ = std::make_unique<llvm::Module>("function", source_.getContext());
    module_->setTargetTriple(from.getTargetTriple());
    module_->setDataLayout(from.getDataLayout());
    if (const llvm::NamedMDNode* flags = from.getModuleFlagsMetadata()) {
      for (const llvm::MDNode* flag : flags->operands()) {
        // The call-graph profile points at functions of the other module.
        if (!flag->getOperand(1).equalsStr(kCallCounts)) {
          module_->getOrInsertModuleFlagsMetadata()->addOperand(const_cast<llvm::MDNode*>(flag));
        }
      }
    }
    auto* copy =
        llvm::Function::Create(source_.getFunctionType(), source_.getLinkage(),
                               source_.getAddressSpace(), source_.getName(), module_.get());
    llvm::ValueToValueMapTy map;
    map[&source_] = copy;
    for (const llvm::Argument& argument : source_.args())
      map[&argument] = copy->getArg(argument.getArgNo());
    llvm::SmallVector<llvm::ReturnInst*> returns;
    llvm::CloneFunctionInto(copy, &source_, map, llvm::CloneFunctionChangeType::ClonedModule,
                            returns, "", nullptr, nullptr, this);
    direct_ = false;
    while (!uninitialized_.empty()) {
      const auto [variable, initializer] = uninitialized_.pop_back_val();
      variable->setInitializer(llvm::MapValue(initializer, map, llvm::RF_None, nullptr, this));
    }
    order_uses(*copy);
    return {.module = std::move(module_), .function = copy};
  }

 private:
  llvm::Value* materialize(llvm::Value* value) override {
    const auto* global = dyn_cast<GlobalValue>(value);
    if (global == nullptr) return nullptr;
    GlobalValue* made =
        global->getValueType()->isFunctionTy() ? declare_function(*global) : make_variable(*global);
    copy_binding(*global, *made);
    return made;
  }

  static GlobalValue::LinkageTypes declaration_linkage(const GlobalValue& global) {
    return global.hasExternalWeakLinkage() ? global.getLinkage() : GlobalValue::ExternalLinkage;
  }

  GlobalValue* declare_function(const GlobalValue& global) {
    auto* made = llvm::Function::Create(llvm::cast<llvm::FunctionType>(global.getValueType()),
                                        declaration_linkage(global), global.getAddressSpace(),
                                        global.getName(), module_.get());
    // An intrinsic has just its own attributes, as it will once the copy is written and read.
    if (const auto* function = dyn_cast<llvm::Function>(&global);
        function != nullptr && !function->isIntrinsic()) {
      made->setCallingConv(function->getCallingConv());
      made->setAttributes(function->getAttributes());
      // A static function may share its name with one of the C library.
      if (function->hasLocalLinkage()) made->addFnAttr(llvm::Attribute::NoBuiltin);
    }
    return made;
  }

  GlobalValue* make_variable(const GlobalValue& global) {
    const auto* variable = dyn_cast<GlobalVariable>(&global);
    auto* made = new GlobalVariable(*module_, global.getValueType(),
                                    variable != nullptr && variable->isConstant(),
                                    declaration_linkage(global), nullptr, global.getName(), nullptr,
                                    GlobalValue::NotThreadLocal, global.getAddressSpace());
    if (variable == nullptr) return made;
    made->setAlignment(variable->getAlign());
    made->setSection(variable->getSection());
    made->setExternallyInitialized(variable->isExternallyInitialized());
    const bool owned = owns_(*variable);
    if (owned || (variable->hasDefinitiveInitializer() && is_worth_taking(*variable))) {
      if (owned || !variable->hasLocalLinkage()) made->setLinkage(variable->getLinkage());
      uninitialized_.emplace_back(made, variable->getInitializer());
    }
    return made;
  }

  /// Of variables that only other variables point at, plain data is enough to fold a load.
  [[nodiscard]] bool is_worth_taking(const GlobalVariable& variable) const {
    const llvm::Constant& initializer = *variable.getInitializer();
    return llvm::isa<llvm::ConstantData>(initializer) ||
           (direct_ && is_portable(initializer, &source_));
  }

  const llvm::Function& source_;
  Owns owns_;
  bool direct_ = true;
  std::unique_ptr<llvm::Module> module_;
  llvm::SmallVector<std::pair<GlobalVariable*, const llvm::Constant*>> uninitialized_;
};

}  // namespace

LoneFunction LoneFunction::copy() const {
  // As it is: what extraction left out is already gone.
  return Copier(*function, [](const GlobalVariable& variable) { return variable.hasInitializer(); })
      .run();
}

void LoneFunction::tidy() const {
  for (bool erased = true; erased;) {
    erased = false;
    llvm::SmallVector<GlobalValue*> globals;
    for (GlobalValue& global : module->global_values()) globals.push_back(&global);
    for (GlobalValue* global : globals) {
      global->removeDeadConstantUsers();
      if (global == function || !global->use_empty() || global->isUsedByMetadata()) continue;
      erased |= !global->isDeclaration();
      global->eraseFromParent();
    }
  }
  order_uses(*function);
}

void LoneFunction::disown_shared_variables() const {
  for (GlobalVariable& variable : module->globals()) {
    if (variable.hasLocalLinkage() || variable.isDeclaration()) continue;
    variable.setInitializer(nullptr);
    variable.setLinkage(GlobalValue::ExternalLinkage);
  }
  tidy();
}

Extractor::Extractor(const llvm::Module& module) {
  for (const GlobalVariable& variable : module.globals()) {
    if (variable.isDeclarationForLinker() || variable.getName().starts_with("llvm.")) continue;
    const llvm::Function* user = variable.hasLocalLinkage() ? only_user(variable) : nullptr;
    const bool stored = variable.isConstant() || !variable.getInitializer()->isNullValue();
    if (user != nullptr && bytes_of(variable) <= kMaxOwnedBytes &&
        is_portable(*variable.getInitializer(), user)) {
      owners_[&variable] = user;
      own_bytes_[user] += stored ? bytes_of(variable) : 0;
    } else if (stored) {
      shared_bytes_ += bytes_of(variable);
    }
  }
}

LoneFunction Extractor::extract(const llvm::Function& function) const {
  return Copier(
             function,
             [&](const GlobalVariable& variable) { return owners_.lookup(&variable) == &function; })
      .run();
}

}  // namespace optswarm
