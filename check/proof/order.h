// The proofs for the order of blocks and of functions. Code that is moved must stay the same, but
// for its branches, and each of its ends must lead where it led.
#pragma once

#include "check/proof/code.h"

namespace optswarm::proof {

// These throw Error with the reason if the proof fails.

void prove_block_order(const Code& before, const Code& after);

/// An unwind table goes by address, and so changes with the order. Once LLVM has mended it, a
/// block's first row has to be the last row of each block that leads to it. A preserved register
/// for which no row has a rule has to keep its value: see preserved.h.
void prove_rows_follow_branches(const Code& code);

/// A jump to a function may take its short form, or be left out where `next` is that function.
/// `next` is the one that is printed after it in the same section, or null.
void prove_packing(const Code& before, const Code& after, const Code* next);

}  // namespace optswarm::proof
