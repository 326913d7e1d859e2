// Which registers each function of a link takes its arguments in: see machine/conventions.h.
#pragma once

#include "compiler/choices/choices.h"

namespace optswarm {

/// Gives functions the conventions that `choices` name. One that no longer fits is passed over.
void mark_conventions(llvm::Module& module, const CallChoices& choices,
                      const llvm::TargetMachine& machine);

struct ChosenConventions {
  /// For the functions that had none.
  CallChoices added;
  /// By function: others that may be as good, the likeliest first.
  llvm::StringMap<std::vector<std::string>> others;
};

/// As mark_conventions. Then the other functions get those that seem to need the fewest copies.
ChosenConventions choose_conventions(llvm::Module& module, const CallChoices& choices,
                                     const llvm::TargetMachine& machine);

}  // namespace optswarm
