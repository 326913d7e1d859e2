// Puts functions into one section, where they keep their order and so can share entries of
// .eh_frame: see compiler/link/unwind_entries.h. A jump between two that are near also gets
// shorter.
#pragma once

#include "machine/arch/instructions.h"

namespace optswarm::machine {

inline constexpr llvm::StringLiteral kJoinedSection = ".text.optswarm.joined";

/// It leaves out those with exception handlers, and those that the linker could drop or fold.
void put_in_joined_section(const Functions& functions);

}  // namespace optswarm::machine
