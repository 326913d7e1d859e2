// Running linked machine code: of two files, or of a link's winner against a reference.
#pragma once

#include <optional>

#include "compiler/emit/toolchain.h"

namespace optswarm {

/// For `optswarm compare`. Without a time it repeats exactly. Throws a usage Error, which says
/// which file is at fault.
pb::Comparison compare_linked(const pb::Compare& task, Monitor& monitor);

/// Runs each function of the build against the same bitcode as the stock code generator compiles
/// it, linked the same way. It repeats exactly. Empty unless it is a link for Thumb or RISC-V.
pb::Comparison run_against_reference(Toolchain& tools, const pb::Recipe& recipe,
                                     const pb::Build& build);

}  // namespace optswarm
