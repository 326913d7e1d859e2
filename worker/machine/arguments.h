#pragma once

#include "worker/machine/instructions.h"
#include "worker/machine/known_stubs.h"

namespace optswarm::machine {

/// Reorders the instructions before each call, so that those which most often come before that
/// callee come last. More calls then end alike, and can share a stub. A known stub goes first.
void line_up_arguments(const Functions& functions, const KnownStubs& known);

}  // namespace optswarm::machine
