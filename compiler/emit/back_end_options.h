// What clang tells its back end beside the IR, in the words of `llc`.
#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

#include "project/options.h"

namespace optswarm {

/// The flags that make `llc` compile `module` as `clang -cc1` does with these options.
std::vector<std::string> llc_flags_for(const std::vector<ClangOption>& options,
                                       const llvm::Module& module);

/// Whether the options are all so common that tests have compared the two objects for them.
bool are_usual(const std::vector<ClangOption>& options, const llvm::Triple& triple);

/// Whether the option acts on the back end alone, so that it holds for IR as well as for source.
bool is_for_back_end(const ClangOption& option);

/// Whether llc_flags_for may give this flag.
bool is_implied_flag(const std::string& flag);

/// Whether two objects have the same header flags, sections, code, data and relocations. The
/// content of debug information is left aside.
bool are_alike(std::string_view first, std::string_view second);

}  // namespace optswarm
