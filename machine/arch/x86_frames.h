#pragma once

#include "machine/arch/stub_parts.h"

namespace optswarm::machine {

/// Architecture::share_frames for x86-64.
void share_x86_frames(const Functions& functions, StubPool& stubs);

}  // namespace optswarm::machine
