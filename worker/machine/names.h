// LLVM installs no header of a back end, so our passes know its opcodes, registers and features by
// name. A guard that looks for a name which LLVM lacks would find nothing, and let all pass.
#pragma once

#include <llvm/Target/TargetMachine.h>

namespace optswarm::machine {

/// Each is a list with spaces between the names. `a|b` stands for either.
struct Names {
  llvm::StringRef opcodes{};
  llvm::StringRef registers{};
  llvm::StringRef features{};
  /// As `llc -debug-pass=Arguments` prints them.
  llvm::StringRef passes{};
};

/// All that our passes rely on to be right. Empty for a target that they leave alone.
Names names_for(const llvm::Triple& triple);

/// Throws Error if the machine's back end lacks one, so no pass of LLVM's may be running.
void require_names(const llvm::TargetMachine& machine, const Names& names);
/// The same for names_for its target. It looks only once.
void require_names(const llvm::TargetMachine& machine);

}  // namespace optswarm::machine
