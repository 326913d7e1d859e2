// C does not say in which order the parts of an expression are worked out, and the two compilers
// differ. GCC reads a variable after the calls beside it, and on x86 it takes the last argument
// first.
#pragma once

#include <llvm/IR/Module.h>

namespace optswarm::gcc {

/// A function for which that may matter, or null. The module is fresh from the front end.
const llvm::Function* depends_on_order(const llvm::Module& module);

}  // namespace optswarm::gcc
