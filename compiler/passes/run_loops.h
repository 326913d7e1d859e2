// Polly, and the passes that reorder, split or join loops, are no part of stock -O3 and have known
// bugs. So they get only the loops that the workloads ran, since what those print is compared with
// the baseline's. A loop counts as run if the profile shows that it went round.
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Module.h>

#include <string>

namespace llvm {
class PassBuilder;
class PassInstrumentationCallbacks;
class TargetMachine;
}  // namespace llvm

namespace optswarm {

/// Whether a pipeline names such a pass.
bool reshapes_loops(const std::string& pipeline);

/// A comment for the profile that says which version of a function ran. An edit that keeps the
/// control flow keeps the counts too, but nothing has run the new code.
std::string profile_note(const std::string& function, const std::string& digest);

/// Marks the loops that ran, in a way that survives inlining. While it lives, such passes leave all
/// other loops of the module alone. With an empty profile none ran.
class RunLoopsOnly {
 public:
  RunLoopsOnly(llvm::Module& module, const std::string& profile, llvm::TargetMachine& machine);
  RunLoopsOnly(const RunLoopsOnly&) = delete;
  RunLoopsOnly& operator=(const RunLoopsOnly&) = delete;
  ~RunLoopsOnly();

 private:
  llvm::Module& module_;
};

/// Whether RunLoopsOnly has marked it.
bool has_run(const llvm::Loop& loop);

/// Has a pass manager obey RunLoopsOnly. `add_polly`, if given, registers Polly's passes.
void hold_to_run_loops(llvm::PassBuilder& builder, llvm::PassInstrumentationCallbacks& callbacks,
                       void (*add_polly)(llvm::PassBuilder&));

}  // namespace optswarm
