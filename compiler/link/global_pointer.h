// With --relax-gp, lld reaches RISC-V's variables from the register gp, in one instruction where
// it took two. That is only right if gp holds `__global_pointer$` whenever such code runs.
#pragma once

#include <string_view>

namespace optswarm {

inline constexpr std::string_view kRelaxGp = "-Wl,--relax-gp";

/// Whether the linked file's entry sets gp so, before any use of it and any branch or call; no
/// other instruction writes gp; and no variable is used both within and beyond gp's reach.
bool keeps_global_pointer(std::string_view linked);

}  // namespace optswarm
