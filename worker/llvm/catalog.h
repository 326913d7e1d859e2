#pragma once

#include <string>
#include <vector>

#include "proto/search.pb.h"
#include "worker/llvm/action_space.h"

namespace optswarm {

/// What a search may do on this target: the action space, and starting points that come from the
/// linked LLVM's baseline and from learned.txt. Throws a usage Error for a bad extra action.
pb::Catalog make_catalog(PassRunner& runner, const TargetProfile& profile,
                         const pb::SearchOptions& options);

/// The baseline's function passes after inlining, each as a function pipeline.
std::vector<std::string> baseline_function_steps(PassRunner& runner, const TargetProfile& profile);

/// Whether function scope uses hide_noreturn.
bool merges_exits(const pb::SearchOptions& options);

}  // namespace optswarm
