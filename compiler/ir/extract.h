#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Module.h>

#include <memory>

namespace optswarm {

/// A function in a module of its own, beside declarations and copies of what it refers to.
/// Variables with local linkage are its own; the others it shares with the rest of the program.
struct LoneFunction {
  std::unique_ptr<llvm::Module> module;
  llvm::Function* function = nullptr;

  [[nodiscard]] LoneFunction copy() const;

  /// Drops what the function no longer refers to, and orders its use lists.
  void tidy() const;

  /// Makes declarations of the shared variables, so that an object holds only its own bytes.
  void disown_shared_variables() const;
};

/// Takes functions out of a module, each in time that depends only on its own size.
class Extractor {
 public:
  explicit Extractor(const llvm::Module& module);

  [[nodiscard]] LoneFunction extract(const llvm::Function& function) const;

  /// The bytes of the initialised variables that belong to no one function.
  [[nodiscard]] uint64_t shared_bytes() const { return shared_bytes_; }
  /// And those of the variables that belong to this one.
  [[nodiscard]] uint64_t own_bytes(const llvm::Function& function) const {
    return own_bytes_.lookup(&function);
  }

 private:
  llvm::DenseMap<const llvm::Function*, uint64_t> own_bytes_;
  /// Small local variables that only one function uses.
  llvm::DenseMap<const llvm::GlobalVariable*, const llvm::Function*> owners_;
  uint64_t shared_bytes_ = 0;
};

}  // namespace optswarm
