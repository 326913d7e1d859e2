#pragma once

#include <llvm/TargetParser/Triple.h>

#include <string>
#include <string_view>
#include <vector>

#include "compiler/choices/knobs.h"
#include "compiler/ir/machines.h"

namespace optswarm {

/// All that differs from one kind of target to the next.
struct TargetProfile {
  enum class Measure : uint8_t { kObjectBytes, kPtxInstructions };

  std::string_view name;
  std::vector<llvm::Triple::ArchType> architectures;
  /// Taken when the user names none, where the target cannot do without.
  std::string_view default_cpu{};
  /// Whether `llc` must be told the CPU, because the object's header or attributes state it.
  bool needs_cpu_flag = false;
  /// For clang, before the user's own.
  std::vector<std::string_view> compiler_flags{};
  std::string_view size_baseline = "default<Oz>";
  std::string_view speed_baseline = "default<O3>";
  Measure measure = Measure::kObjectBytes;
  /// Passes of its back end, or of use only here, that join the action space.
  std::vector<std::string_view> passes{};
  /// Passes that leave it.
  std::vector<std::string_view> without{};
  /// Choices for code generation. Each keeps the ABI and the instruction set.
  std::vector<Knob> attributes{};
  std::vector<Knob> flags{};
  /// For a link, in place of the flags that act on each function: see knobs.h.
  std::vector<Knob> link_attributes{};
  /// What ends a link's final pipeline: see machine/late_passes.h.
  std::vector<Knob> link_steps{};
};

/// The flag that has the machine outliner work on targets and functions where it otherwise does
/// not.
inline constexpr std::string_view kOutlineEverywhere = "-enable-machine-outliner=always";

/// Puts short constants beside the Thumb code that uses them, in place of their addresses.
inline constexpr std::string_view kPromoteConstants = "arm-promote-constant=true";
/// The same for a whole unit. Both need limit_promotion.
inline constexpr std::string_view kPromoteAllConstants = "-arm-promote-constant";

/// Has AArch64 take an address in one instruction, which reaches 1 MiB. Only a link can have it,
/// since only the linker can tell whether that is enough.
inline constexpr std::string_view kTinyModel = "-code-model=tiny";

/// Targets without a profile of their own get a generic one.
const TargetProfile& profile_for(const llvm::Triple& triple);

/// The attribute or flag with this text that any profile offers; or null.
const Knob* find_knob(std::string_view text);

/// Whether stored recipes and searches may have this flag, which is now known to go wrong.
bool is_withdrawn_flag(std::string_view flag);

/// Whether any profile offers this code-generator flag, or once did.
bool is_offered_flag(std::string_view flag);

}  // namespace optswarm
