#pragma once

#include "worker/machine/stubs.h"

namespace optswarm::machine {

/// Has x86-64 functions with a frame pointer call a stub to save registers, and jump to one to
/// restore them and return. That shortens their unwind entries too, which stay exact at every
/// instruction.
void share_frames(const Functions& functions, Stubs& stubs);

}  // namespace optswarm::machine
