// Makes clang's module of a unit follow GCC's object, in what a program or a script can see and C
// does not lay down.
#pragma once

#include <llvm/IR/Module.h>

#include "compiler/gcc/object_symbols.h"

namespace optswarm::gcc {

/// Gives symbols GCC's names, variables its alignment, and the entries of each named section its
/// order. Throws Error if two entries cannot be told apart.
void follow_object(llvm::Module& module, const ObjectSymbols& gccs);

/// A sentence on the first symbol that the two objects of a unit define or need differently.
std::optional<std::string> differing_symbol(const ObjectSymbols& gccs, const ObjectSymbols& clangs);

}  // namespace optswarm::gcc
