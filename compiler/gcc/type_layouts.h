// Whether GCC and clang lay a unit's types out alike, by their debug information.
#pragma once

#include <llvm/IR/Module.h>

#include <optional>
#include <string>
#include <string_view>

namespace optswarm::gcc {

/// Whether the object describes its types.
bool describes_types(std::string_view object);

/// A sentence on the first structure, union or enumeration that both describe, and whose size or
/// members' places differ.
std::optional<std::string> differing_layout(std::string_view gcc_object,
                                            const llvm::Module& clangs);

}  // namespace optswarm::gcc
