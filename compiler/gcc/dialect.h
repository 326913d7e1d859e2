// Source that C leaves open, and that the two compilers are known to settle differently.
#pragma once

#include <llvm/IR/Module.h>

#include <optional>
#include <string>

namespace optswarm::gcc {

/// A sentence on the first such place. The module is fresh from the front end, with its names.
std::optional<std::string> open_meaning(const llvm::Module& module);

}  // namespace optswarm::gcc
