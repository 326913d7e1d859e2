// Finds the functions that call each other in a circle. A stub around such a call would take one
// more frame of the engine's stack at each level, and so lower the depth that a program can reach.
#pragma once

#include "check/wasm/module.h"

namespace optswarm::wasm {

/// For each of the module's own functions, a number that it shares with those that it reaches and
/// that reach it, by direct calls.
std::vector<size_t> circles_of(const Module& module);

}  // namespace optswarm::wasm
