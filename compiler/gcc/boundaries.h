// Keeps what firmware has come to rely on at a call from one unit into another.
//
// GCC sees nothing behind such a call, so no access to memory moves across it. Code that polls a
// plain variable through a getter, or fills a buffer and then starts a transfer, works only for
// that reason. So does start-up code that fills RAM and then calls main.
#pragma once

#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Module.h>

namespace optswarm::gcc {

/// Adds barriers, which cost no instruction, to one unit: around the
/// exported functions that touch a device, and in the loops that call one of `in_other_units` or a
/// pointer.
void add_barriers(llvm::Module& unit, const llvm::StringSet<>& in_other_units);

/// Keeps those of `in_other_units` from being inlined whose frame matters: it is large, it is
/// looked at, or it has registers of a floating-point unit that a caller may only just have turned
/// on. In the others, two accesses that may be unaligned cannot become one that has to be aligned.
void keep_calls_apart(llvm::Module& unit, const llvm::StringSet<>& in_other_units);

/// Has passes assume nothing of those of `names` that the C library has too.
void forget_builtins(llvm::Module& unit, const llvm::StringSet<>& names);

/// The functions of other units that this one's start-up code calls. That is the code at one of
/// `entries`, or that calls main.
std::vector<std::string> called_at_start(const llvm::Module& unit,
                                         const std::set<std::string>& entries);

/// Takes the size from the variables that nothing defines, since a script's symbols may be equal.
void loosen_script_symbols(llvm::Module& module, const llvm::StringSet<>& defined);

}  // namespace optswarm::gcc
