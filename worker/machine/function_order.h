#pragma once

#include "worker/machine/instructions.h"

namespace optswarm::machine {

/// On RISC-V, puts functions near those that call them, so that the linker can use shorter calls.
/// On Thumb, puts those that need more alignment together, so that no padding lies between them.
void order_functions(const Functions& functions);

}  // namespace optswarm::machine
