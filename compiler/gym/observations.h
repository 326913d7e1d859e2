#pragma once

// Features of a module, for learning.

#include <llvm/IR/Module.h>

#include <optional>
#include <string>
#include <vector>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// "autophase", "opcodes" and "graph"; docs/python.md defines them.
std::vector<pb::ObservationSpace> feature_spaces();

/// Nothing if `space` is not one of those.
std::optional<pb::Observation> observe_features(const llvm::Module& module,
                                                const std::string& space);

pb::Tensor tensor_of(const std::vector<int64_t>& values, size_t columns = 0);

}  // namespace optswarm
