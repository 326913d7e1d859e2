// Keeps passes with a known bug away from the code that it affects.
#pragma once

#include <llvm/IR/Module.h>

#include <string>

namespace optswarm {

/// Whether the passes forget that narrow arithmetic wraps before it is widened, as `slsr` does
/// (LLVM pull request 204278). No search takes them, but stored recipes and searches name them.
bool forgets_wrapping(const std::string& passes);
/// Whether they could go wrong here.
bool has_wrapping_index(const llvm::Function& function);

}  // namespace optswarm
