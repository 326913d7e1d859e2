#include "compiler/guards/kept.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "compiler/guards/handlers.h"

namespace optswarm {
namespace {

constexpr const char* kKeptMark = "optswarm-kept";

std::map<std::string, int> calls_of(const llvm::Function& function) {
  std::map<std::string, int> calls;
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    if (callee != nullptr && !callee->isDeclaration()) ++calls[callee->getName().str()];
  }
  return calls;
}

}  // namespace

KeptFunctions::KeptFunctions(const llvm::Module& input) {
  const Promises promises(input);
  for (const llvm::Function& function : input) {
    if (function.isDeclaration()) continue;
    const std::string name = function.getName().str();
    calls_[name] = calls_of(function);
    const Promise::Level level = promises.of(function).level;
    if (level >= Promise::kKept) kept_.insert(name);
    if (level == Promise::kExact) exact_.insert(name);
  }
  for (const auto& [name, reason] : handlers_and_callees(input)) kept_.insert(name);
}

std::set<std::string> KeptFunctions::parts_of(const llvm::Function& function) const {
  std::map<std::string, int> left = calls_of(function);
  std::set<std::string> parts;
  for (std::vector open{function.getName().str()}; !open.empty();) {
    const auto part = calls_.find(open.back());
    open.pop_back();
    if (part == calls_.end() || !parts.insert(part->first).second) continue;
    for (const auto& [callee, count] : part->second) {
      if (left[callee] < count) open.push_back(callee);
    }
  }
  return parts;
}

std::map<std::string, Promise> KeptFunctions::in(const llvm::Module& baseline) const {
  const Promises promises(baseline);
  std::map<std::string, Promise> kept;
  for (const llvm::Function& function : baseline) {
    if (function.isDeclaration() || kept_.empty()) continue;
    Promise promise = promises.of(function);
    for (const std::string& part : exact_.empty() ? exact_ : parts_of(function)) {
      if (promise.level < Promise::kExact && exact_.contains(part))
        promise = {.level = Promise::kExact, .reason = "a kept function is inlined into it"};
    }
    if (promise.level >= Promise::kKept) kept[function.getName().str()] = std::move(promise);
  }
  // Only now, or all that the baseline inlines a handler's helper into would be kept too.
  for (const auto& [name, reason] : handlers_and_callees(baseline)) {
    Promise& promise = kept[name];
    promise.level = Promise::kExact;
    if (promise.reason.empty()) promise.reason = reason;
  }
  return kept;
}

void KeptFunctions::mark(llvm::Module& baseline) const {
  for (const auto& [name, promise] : in(baseline)) {
    if (llvm::Function* function = baseline.getFunction(name)) function->addFnAttr(kKeptMark);
  }
}

std::set<std::string> KeptFunctions::neighbours(const llvm::Module& baseline) const {
  std::set<std::string> near = kept_;
  for (const auto& [name, promise] : in(baseline)) {
    const llvm::Function* function = baseline.getFunction(name);
    if (function == nullptr) continue;
    for (const std::string& part : parts_of(*function)) {
      near.insert(part);
      for (const auto& [callee, count] : calls_.at(part)) near.insert(callee);
    }
  }
  return near;
}

bool is_kept(const llvm::Function& function) { return function.hasFnAttribute(kKeptMark); }

}  // namespace optswarm
