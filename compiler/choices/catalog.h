#pragma once

#include <string>
#include <vector>

#include "compiler/choices/action_space.h"
#include "compiler/guards/promises.h"
#include "proto/search.pb.h"

namespace optswarm {

/// What a search may do on this target: the action space, and starting points that come from the
/// linked LLVM's baseline and from learned.txt. `strictest` is what the program's functions
/// promise. Throws a usage Error for a bad extra action.
pb::Catalog make_catalog(PassRunner& runner, const TargetProfile& profile,
                         const pb::SearchOptions& options, const pb::Program& program,
                         Promise::Level strictest);

/// The module pipeline that a result has to beat.
std::string baseline_pipeline(const TargetProfile& profile, const pb::Program& program,
                              const std::string& objective);

/// Whether the user's own flags have settled what this attribute or code-generator flag would set.
bool is_fixed(const std::string& knob, const pb::Program& program);
/// -mno-outline
bool forbids_outlining(const pb::Program& program);

/// The baseline's function passes after inlining, each as a function pipeline.
std::vector<std::string> baseline_function_steps(PassRunner& runner, const TargetProfile& profile);

/// Whether function scope uses hide_noreturn.
bool merges_exits(const pb::SearchOptions& options);

}  // namespace optswarm
