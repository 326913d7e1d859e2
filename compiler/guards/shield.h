// Keeps passes away from the functions that they may not change.
#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

namespace optswarm {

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

}  // namespace optswarm
