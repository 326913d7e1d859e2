#pragma once

#include "worker/machine/instructions.h"

namespace optswarm::machine {

/// Reorders the instructions before each call, so that those which most often come before that
/// callee come last. More calls then end alike, and can share a stub.
void line_up_arguments(const Functions& functions);

}  // namespace optswarm::machine
