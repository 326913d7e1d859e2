// Proves that a module with stubs does what the module without them does.
//
// Each function runs on symbols, in both versions, and a call of a stub runs the stub's code. A
// constant or a local is only a value. Any other instruction is an unknown function of its
// operands, and goes into a trace with them. Where control may leave or join, the trace also takes
// the stack and each local that has changed, and all of them are unknown from there on. So equal
// traces mean the same instructions, in the same order, on the same values, for all inputs.
//
// It trusts the reader beside it, and leaves types to a validator. A stub takes one more frame of
// the engine's stack while it runs.
#pragma once

#include "check/wasm/module.h"

namespace optswarm::wasm {

/// The stubs are the functions that `after` has beyond those of `before`. Throws Error, naming the
/// function, if the two may differ.
void prove_stubs(const Module& before, const Module& after);

}  // namespace optswarm::wasm
