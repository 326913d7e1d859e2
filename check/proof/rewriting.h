// The proof for code that rules have rewritten. This is the one step that reasons about arithmetic:
// Z3 compares each new piece with the old, on their encodings and on what is live after the old.
#pragma once

#include <llvm/MC/MCCodeEmitter.h>

#include <map>

#include "check/proof/code.h"

namespace optswarm::proof {

/// By the `origin` of an old instruction: how many from there on have gone, and how many have come.
/// A wrong entry makes the proof fail.
using Replaced = std::map<const void*, std::pair<int, int>>;

/// `function` is the one that `after` is a copy of, and `reserved` has the registers that the user
/// keeps. Throws Error with the reason if the proof fails.
void prove_rewriting(const Code& before, const Code& after, const Replaced& replaced,
                     const llvm::MachineFunction& function, const Units& reserved);

}  // namespace optswarm::proof
