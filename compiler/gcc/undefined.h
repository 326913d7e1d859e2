// Code that C leaves undefined, and that works as long as its unit is compiled alone: the processor
// has an answer for a shift by 32, and a variable that a callee leaves unset has some value.
#pragma once

#include <llvm/IR/Module.h>

namespace optswarm::gcc {

/// In a module of several units, before any pass has seen them together. Where a constant can reach
/// a shift, a division or a conversion that is undefined for it, that gets the processor's answer.
void define_as_processor(llvm::Module& module);

/// For one unit. A variable that a callee may leave unset then has one value, and not none.
void freeze_what_callees_set(llvm::Module& unit);

}  // namespace optswarm::gcc
