// Has the code generator follow the knobs that single functions carry as attributes.
#pragma once

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>

#include <string>
#include <vector>

#include "compiler/ir/llvm_options.h"

namespace optswarm {

/// Marks a function whose `noreturn` was hidden from the passes on IR.
inline constexpr llvm::StringLiteral kNeverReturns = "optswarm-noreturn";

/// The code generator may copy a promoted constant, so two addresses of it could be of different
/// copies (LLVM bug 32780). Only one whose address goes straight to one call is left open to that:
/// a use outside any function rules the others out.
void limit_promotion(llvm::Module& module);

/// While it lives, the code generator follows the choices of a module's functions. LLVM asks it
/// before each optional pass, which also tells it whose turn it is.
class FunctionChoices final : public llvm::OptPassGate {
 public:
  explicit FunctionChoices(llvm::Module& module);
  FunctionChoices(const FunctionChoices&) = delete;
  FunctionChoices& operator=(const FunctionChoices&) = delete;
  ~FunctionChoices() override;

  [[nodiscard]] bool isEnabled() const override { return !choices_.empty(); }
#if LLVM_VERSION_MAJOR >= 21
  [[nodiscard]] bool shouldRunPass(llvm::StringRef pass, llvm::StringRef unit) const override {
    return allows(pass, unit);
  }
#else
  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef unit) override {
    return allows(pass, unit);
  }
#endif

 private:
  struct Choices {
    std::vector<std::string> skipped;
    std::vector<std::string> flags;
  };

  bool allows(llvm::StringRef pass, llvm::StringRef unit) const;

  llvm::LLVMContext& context_;
  llvm::OptPassGate& before_;
  llvm::StringMap<Choices> choices_;
  mutable const Choices* current_ = nullptr;
  mutable ScopedFlags flags_;
};

}  // namespace optswarm
