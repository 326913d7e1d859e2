// Functions that LLVM's code calls where GCC's does without.
#pragma once

#include <llvm/ADT/StringSet.h>
#include <llvm/IR/Module.h>

namespace optswarm::gcc {

/// A module for the target of `model` with those of `missing` that it knows, such as memcpy for a
/// program without a C library. Null if there are none.
std::unique_ptr<llvm::Module> helpers_for(const llvm::Module& model,
                                          const llvm::StringSet<>& missing);

/// Keeps passes from bringing in functions of the C library, such as puts, that `is_linked` denies.
void avoid_helpers(llvm::Module& module, llvm::function_ref<bool(llvm::StringRef)> is_linked);

}  // namespace optswarm::gcc
