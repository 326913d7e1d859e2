#pragma once

#include <string>
#include <string_view>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

inline constexpr std::string_view kGeneratorScheme = "generator://";

/// Runs the generator that `source` names, csmith/SEED or llvm-stress/SEED, and returns the text.
/// Gives `source` the file name and the flags that the text needs. Throws a usage Error.
std::string generate(pb::Source& source);

}  // namespace optswarm
