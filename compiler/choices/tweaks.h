// What a search for speed may ask of LLVM. None of it changes what a program means, the order of
// its floating-point operations, or the CPU that it needs.
#pragma once

#include <llvm/Analysis/LoopInfo.h>

#include <span>
#include <string>
#include <string_view>

#include "compiler/ir/llvm_options.h"
#include "proto/recipe.pb.h"
#include "proto/versions.h"

namespace llvm {
class TargetMachine;
}

namespace optswarm {

inline constexpr std::string_view kUseProfile = "profile";
inline constexpr std::string_view kUsePolly = "-polly";
inline constexpr std::string_view kInterchange = "-enable-loopinterchange=true";
inline constexpr std::string_view kDistribute = "distribute";
/// It changes nothing itself, and lets a recipe that has no other tweak follow run_loops.h.
inline constexpr std::string_view kRunLoopsOnly = "run-loops-only";
/// For the calls of one callee in one function.
inline constexpr std::string_view kInline = "inline";

/// A tweak or a flag, with a guess at the share of its code's time that it saves.
struct SpeedOption {
  std::string_view text;
  std::string_view group;
  double hope;
  double spread;
  bool preset = false;
  /// The TargetProfile whose back end has it; empty for all.
  std::string_view only_for{};
};

/// Options of the passes, flags of the code generator, and choices for a loop.
std::span<const SpeedOption> pass_options();
std::span<const SpeedOption> speed_flags();
std::span<const SpeedOption> loop_options();

/// Whether a choice could change the loop, and the loop's own pragmas leave it open.
bool suits(const llvm::Loop& loop, std::string_view choice);

/// Whether it has a choice that is only for loops that ran: see run_loops.h.
bool needs_run_loops(const pb::Recipe& recipe);

/// Sets the options that a recipe's tweaks need. Throws a usage Error for an unknown one.
void set_options(const pb::Recipe& recipe, ScopedFlags& flags);

/// Marks the loop or the calls that a tweak names in its function, if they are still there.
void apply_tweak(const pb::Tweak& tweak, llvm::Function& function, llvm::TargetMachine& machine);

}  // namespace optswarm
