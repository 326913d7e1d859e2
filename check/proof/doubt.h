#pragma once

#include <string>

namespace optswarm::proof {

/// Why the proof does not hold for a function.
struct Doubt {
  std::string function;
  std::string reason;
  /// The machine code in question, as text.
  std::string listing{};
};

}  // namespace optswarm::proof
