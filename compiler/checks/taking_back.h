// What happens to a function that fails the proof: it is built again without our passes.
#pragma once

#include <llvm/IR/Module.h>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

class Proof;

/// Takes our passes and the code generator's choices off each function in Recipe.taken_back. Its
/// callees go back to the usual convention, or it would have to follow theirs.
void take_back(llvm::Module& module, const pb::Recipe& recipe);

/// Leads one link through builds until the proof rejects nothing.
class TakingBack {
 public:
  /// If `proof` holds for `build`, whose link, if it has one, has its map, fills in Build.proof. If
  /// not, adds to Recipe.taken_back and returns false; or throws FailedAudit if that cannot help.
  /// `proof` is null for a target that has none.
  bool accepts(const Proof* proof, pb::Build& build, pb::Recipe& recipe);

 private:
  int rounds_ = 0;
  std::vector<pb::Doubt> taken_;
};

}  // namespace optswarm
