// Functions that stay as the baseline has them. A build that has any runs the baseline first, marks
// them, and shields them from every later pass.
#pragma once

#include <llvm/IR/Module.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "worker/llvm/promises.h"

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

/// While it lives, the passes of one step leave the kept functions alone. If the step outlines,
/// splits or merges code, they also leave alone each function that must stay whole.
class Shield {
 public:
  /// With `all_whole`, every function must.
  Shield(llvm::Module& module, const std::string& step, bool all_whole);
  Shield(const Shield&) = delete;
  Shield& operator=(const Shield&) = delete;
  ~Shield();

 private:
  llvm::Module& module_;
  /// Each shielded function carries its place here, since a pass may make the function anew.
  std::vector<llvm::AttributeSet> attributes_;
};

/// Whether a pipeline has a pass that outlines, splits or merges functions.
bool moves_code(const std::string& pipeline);

/// Closes kept functions to the machine outliner; with `whole_too`, also those that stay whole.
void forbid_outlining(llvm::Module& module, bool whole_too);

/// Whether the passes forget that narrow arithmetic wraps before it is widened, as `slsr` does
/// (LLVM pull request 204278). No search takes them, but stored recipes and searches name them.
bool forgets_wrapping(const std::string& passes);
/// Whether they could go wrong here.
bool has_wrapping_index(const llvm::Function& function);

}  // namespace optswarm
