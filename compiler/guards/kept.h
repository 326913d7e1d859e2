// Functions that stay as the baseline has them. A build that has any runs the baseline first, marks
// them, and shields them from every later pass.
#pragma once

#include <llvm/IR/Module.h>

#include <map>
#include <set>
#include <string>

#include "compiler/guards/promises.h"

namespace optswarm {

/// Follows a module through its baseline, to tell which functions are kept.
class KeptFunctions {
 public:
  /// Looks at the module before any pass.
  explicit KeptFunctions(const llvm::Module& input);

  /// What the kept functions of the module after its baseline promise, by name.
  [[nodiscard]] std::map<std::string, Promise> in(const llvm::Module& baseline) const;
  /// Marks them, for is_kept.
  void mark(llvm::Module& baseline) const;
  /// The functions of the input on whose size or body a kept function's code depends.
  [[nodiscard]] std::set<std::string> neighbours(const llvm::Module& baseline) const;

 private:
  /// `function` and what the baseline inlined into it.
  [[nodiscard]] std::set<std::string> parts_of(const llvm::Function& function) const;

  /// By caller and callee: the number of calls.
  std::map<std::string, std::map<std::string, int>> calls_;
  std::set<std::string> kept_;
  std::set<std::string> exact_;
};

bool is_kept(const llvm::Function& function);

}  // namespace optswarm
