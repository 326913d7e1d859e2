// The assembly in a unit's source, which was written for GCC's way of compiling what is around it.
#pragma once

#include <llvm/IR/Module.h>

#include <optional>
#include <set>
#include <string>

namespace optswarm::gcc {

bool has_assembly(const llvm::Function& function);

/// Each word of the module's assembly that could be a symbol.
std::set<std::string> words_in_assembly(const llvm::Module& module);

/// The labels and macros that it defines, which no second unit of a module may define too.
std::set<std::string> defined_in_assembly(const llvm::Module& module);

/// A sentence on assembly that relies on more than it tells the compiler, if there is any.
std::optional<std::string> doubtful_assembly(const llvm::Module& module);

}  // namespace optswarm::gcc
