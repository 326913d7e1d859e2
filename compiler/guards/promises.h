// The one rule for what a search may do to a function. It is an allow-list: an attribute, intrinsic
// or calling convention that it does not name leaves its function as the baseline has it.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Module.h>

#include <cstdint>
#include <string>

namespace optswarm {

/// The attribute that marks a function which is fenced off. Its value says why, unless the user did
/// it.
inline constexpr const char* kFenced = "optswarm-fenced";

struct Promise {
  /// Each level forbids what the ones before it do, and more.
  enum Level : uint8_t {
    kNone,
    /// Its code is not outlined, split or merged with another function's.
    kWhole,
    /// No searched pass, attribute or inlining choice touches it.
    kKept,
    /// Nor does a searched code-generator flag; and what the baseline inlines it into is kept too.
    kExact,
  };
  Level level = kNone;
  /// For the user, such as `it is in the section .ramfunc`.
  std::string reason{};
};

/// What the functions of one module promise, by their source and their flags.
class Promises {
 public:
  explicit Promises(const llvm::Module& module);

  [[nodiscard]] Promise of(const llvm::Function& function) const;
  /// The strictest level among the module's functions.
  [[nodiscard]] Promise::Level strictest() const;
  /// Whether inlining `callee` into `caller` may be forced or forbidden, if neither is kept.
  static bool allow_inlining_choice(const llvm::Function& caller, const llvm::Function& callee);

 private:
  const llvm::Module& module_;
  /// The CPU and features that most functions have.
  std::string usual_target_;
  bool hardened_ = false;
  /// Callers of the functions that read their return address.
  llvm::DenseSet<const llvm::Function*> watched_;
};

}  // namespace optswarm
