#pragma once

#include "machine/arch/stub_parts.h"

namespace optswarm::machine {

/// A module flag. Recipes before version 5 were checked with prologues that end in a plain `ret`.
inline constexpr llvm::StringLiteral kPlainReturns = "optswarm-plain-returns";

/// Architecture::share_frames for x86-64.
void share_x86_frames(const Functions& functions, StubPool& stubs);

}  // namespace optswarm::machine
