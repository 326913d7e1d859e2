// Runs a program with counters, to learn where its time goes.
#pragma once

#include "compiler/emit/toolchain.h"

namespace optswarm {

/// The profile of `bitcode` under the user's workloads. Throws Error with the reason if there is
/// none to be had, as on a board.
std::string take_profile(Toolchain& tools, const std::string& bitcode,
                         const Environment::Workloads& run);

}  // namespace optswarm
