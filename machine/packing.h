// Puts functions into one section. There the assembler can make a jump from one to another two
// bytes long, which Thumb's linkers never do. A jump to the very next function is left out.
//
//   f: movs r1, #0            f: movs r1, #0
//      b.w  h                    b.n  h
//   g: movs r1, #1     ->     g: movs r1, #1
//      b.w  h                 h: ...
//
// The linker never splits a section, so `g` stays before `h`.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Module.h>

#include "machine/arch/architecture.h"

namespace optswarm::machine {

/// The linker keeps a section whole, and drops only after LTO what dead native code asked for. So
/// a shared section may only have these: what is needed by the exported symbol that needs most,
/// such as `main`.
llvm::SetVector<llvm::Value*> needed_together(llvm::Module& module);

/// Admits those, unless the architecture has no Packing.
void admit_to_packing(llvm::Module& module);

/// Comes after the constants have their places. Shortens the jumps among the packed functions, and
/// returns all in the order in which they have to be printed.
Functions pack(const Functions& functions);

}  // namespace optswarm::machine
