// What a function that is measured by itself knows of the stubs of the whole program.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace optswarm::machine {

/// A stub goes by a hash of its instructions, which is the same in every module.
struct KnownStubs {
  /// Ascending. The code calls these as if another object had them, so it cannot be linked.
  std::span<const uint32_t> given;
  /// The new stubs that would be there without any one of their users.
  std::vector<uint32_t> made;

  [[nodiscard]] bool has(uint32_t hash) const { return std::ranges::binary_search(given, hash); }
};

}  // namespace optswarm::machine
