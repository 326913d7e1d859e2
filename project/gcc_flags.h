// What each of GCC's flags means for clang. It is an allow-list: a flag that it does not name may
// change what a program does, so its unit stays GCC's.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace optswarm {

struct FlagMeaning {
  std::vector<std::string> for_clang{};
  /// For the code generator, where the IR does not record it.
  std::vector<std::string> for_llc{};
};

/// For a flag of GCC's compiler proper that begins with -f or -m, or one of its assembler after
/// "-Wa,". Nothing if it has not been reviewed.
std::optional<FlagMeaning> meaning_of(const std::string& flag);

}  // namespace optswarm
