// Moves runs of instructions that a linked module repeats into stubs. Runs may differ in their
// locals and in some constants, which the stub takes as arguments:
//
//   local.get 4           local.get 4           $stub:  local.get 0
//   local.get 4           i32.const 16                  local.get 0
//   i32.load offset=8     call $stub                    i32.load offset=8
//   i32.const 16     =>                                 local.get 1
//   i32.add                                             i32.add
//   i32.store offset=8                                  i32.store offset=8
//
// No run has a recursive call: see recursion.h.
// A run has no branch, so its instructions keep their order and their operands. Stubs come after
// all other functions, so no index changes. check/wasm/proof.h proves the result.
#pragma once

#include "check/wasm/module.h"

namespace optswarm::wasm {

/// A call in a loop's body is what costs time: docs/builds.md has figures.
enum class Loops : uint8_t { kSpared, kIncluded };

/// It counts on the functions being ordered afterwards, by how often they are called.
/// Throws Error if the module has an unknown instruction.
Module outlined(Module module, Loops loops);

}  // namespace optswarm::wasm
