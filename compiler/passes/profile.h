// LLVM's profiles of IR: counters going into a module, and counts coming back to it.
#pragma once

#include <llvm/IR/Module.h>

#include <string>

#include "compiler/passes/pass_runner.h"
#include "system/files.h"

namespace optswarm {

/// Adds counters, which compiler-rt writes to $LLVM_PROFILE_FILE when the program exits.
void add_counters(llvm::Module& module, PassRunner& runner);

/// The sum of the raw profiles in a folder, as text. Throws Error if it has none.
std::string read_profiles(const fs::path& folder);

/// Gives the module's branches and calls their counts. A function whose control flow has changed
/// since the profile gets none. Throws a usage Error if `profile` is damaged.
void use_profile(llvm::Module& module, const std::string& profile, PassRunner& runner);

}  // namespace optswarm
