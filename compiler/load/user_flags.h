// Makes sure that each of the user's compiler flags holds for the result, or is refused by name.
#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

#include "compiler/load/clang.h"
#include "proto/program.pb.h"

namespace optswarm {

/// Throws a usage Error if clang's `pipeline`, or the module's attributes, ask for instrumentation
/// that is added after the front end. A searched pipeline would silently lose it.
void refuse_instrumentation(const std::string& pipeline, const llvm::Module& module);

/// Throws a usage Error that names the flag at fault, unless `llc` with `llc_flags` writes the same
/// object as clang does for `source`.
void confirm_back_end(const pb::Source& source, const std::string& language,
                      const std::vector<std::string>& llc_flags, const std::string& clangs_object);

/// The `llc` flags for those of the source's flags that can still act on IR. Throws a usage Error
/// for one that only a front end could follow.
std::vector<std::string> llc_flags_for_ir(const pb::Source& source, const llvm::Module& module);

/// The function attributes that these flags choose, and that a search must therefore leave alone.
std::vector<std::string> fixed_attributes(const pb::Source& source);

}  // namespace optswarm
