// What forbids a function its stubs, whatever values they compute.
#pragma once

#include "check/proof/code.h"

namespace optswarm::proof {

/// Whether each of its jumps and returns has to be one that a hardening pass has seen.
bool is_hardened(const llvm::Function& function);

/// Whether it has an instruction that is a part of the one after it.
bool has_prefix(const Code& code);

/// Whether it keeps data below the stack pointer, where a call would push, as x86-64 lets a
/// function that makes no calls.
bool uses_red_zone(const Code& code);

}  // namespace optswarm::proof
