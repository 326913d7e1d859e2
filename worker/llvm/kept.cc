#include "worker/llvm/kept.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

namespace optswarm {
namespace {

using llvm::Attribute;

constexpr const char* kKeptMark = "optswarm-kept";
constexpr const char* kShieldMark = "optswarm-shield";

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

bool moves_code(const std::string& pipeline) {
  return llvm::any_of(std::array{"mergefunc", "iroutliner", "hotcoldsplit", "partial-inliner",
                                 "loop-extract", "global-merge-func"},
                      [&](const char* pass) { return pipeline.find(pass) != std::string::npos; });
}

Shield::Shield(llvm::Module& module, const std::string& step, bool all_whole) : module_(module) {
  const auto promises = moves_code(step) ? std::optional<Promises>(module) : std::nullopt;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    const bool whole = promises && ((all_whole && step != "mergefunc") ||
                                    promises->of(function).level != Promise::kNone);
    if (!whole && !is_kept(function)) continue;
    attributes_.push_back(function.getAttributes().getFnAttrs());
    // A value of its own also makes it unlike every other function, for mergefunc.
    function.addFnAttr(kShieldMark, std::to_string(attributes_.size() - 1));
    for (const auto kind :
         {Attribute::MinSize, Attribute::OptimizeForSize, Attribute::AlwaysInline})
      function.removeFnAttr(kind);
    function.addFnAttr(Attribute::OptimizeNone);
    function.addFnAttr(Attribute::NoInline);
    function.addFnAttr("nooutline");
  }
}

Shield::~Shield() {
  if (attributes_.empty()) return;
  llvm::LLVMContext& context = module_.getContext();
  for (llvm::Function& function : module_) {
    if (!function.hasFnAttribute(kShieldMark)) continue;
    const llvm::AttributeSet own = attributes_[function.getFnAttributeAsParsedInteger(kShieldMark)];
    function.setAttributes(function.getAttributes().removeFnAttributes(context).addFnAttributes(
        context, {context, own}));
  }
}

void forbid_outlining(llvm::Module& module, bool whole_too) {
  const auto promises = whole_too ? std::optional<Promises>(module) : std::nullopt;
  for (llvm::Function& function : module) {
    if (is_kept(function) || (promises && promises->of(function).level != Promise::kNone))
      function.addFnAttr("nooutline");
  }
}

bool forgets_wrapping(const std::string& passes) {
  return llvm::any_of(std::array{"slsr", "separate-const-offset-from-gep", "nary-reassociate"},
                      [&](const char* pass) { return passes.find(pass) != std::string::npos; });
}

bool has_wrapping_index(const llvm::Function& function) {
  const auto wraps = [](const llvm::Value* value, bool is_signed) {
    const auto* sum = llvm::dyn_cast<llvm::OverflowingBinaryOperator>(value);
    return sum != nullptr && !(is_signed ? sum->hasNoSignedWrap() : sum->hasNoUnsignedWrap());
  };
  const unsigned width = function.getParent()->getDataLayout().getIndexSizeInBits(0);
  return llvm::any_of(llvm::instructions(function), [&](const llvm::Instruction& instruction) {
    if (llvm::isa<llvm::SExtInst, llvm::ZExtInst>(instruction))
      return wraps(instruction.getOperand(0), llvm::isa<llvm::SExtInst>(instruction));
    return llvm::isa<llvm::GetElementPtrInst>(instruction) &&
           llvm::any_of(instruction.operand_values(), [&](const llvm::Value* index) {
             return index->getType()->getScalarSizeInBits() < width && wraps(index, true);
           });
  });
}

}  // namespace optswarm
