#pragma once

// Reading, writing and tidying modules.

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace optswarm {

/// A context that keeps LLVM's error reports, where the default one would exit.
class Context {
 public:
  Context();
  llvm::LLVMContext& llvm() { return context_; }

 private:
  llvm::LLVMContext context_;
};

/// Throws Error with the reports that `context`, a Context's, has collected since the last call.
void throw_reported_errors(llvm::LLVMContext& context);

/// The stack frames that the code generator has warned of since the last call, by function.
std::map<std::string, int64_t> take_reported_frames(llvm::LLVMContext& context);

/// Throws a usage Error with LLVM's words.
std::unique_ptr<llvm::Module> parse_bitcode(std::string_view bitcode, Context& context);

/// With the order of use lists, which passes see, as `opt` writes it.
std::string bitcode_of(const llvm::Module& module);

/// Faster, without the order of use lists or a table of symbols.
std::string bare_bitcode_of(const llvm::Module& module);

std::string text_of(const llvm::Module& module);

/// The module flag in which the cg-profile pass notes how often functions call each other.
inline constexpr const char* kCallCounts = "CG Profile";

/// Drops what the cg-profile pass has noted, since a second run of it would make the module
/// invalid.
void forget_call_counts(llvm::Module& module);

/// What the verifier objects to, if anything.
std::optional<std::string> verifier_complaint(const llvm::Module& module);

/// Orders the use lists of the function's values by its instructions. Passes depend on that order,
/// so only then does a function behave like its copies, and like its hash.
void order_uses(llvm::Function& function);

}  // namespace optswarm
