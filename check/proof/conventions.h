// The proof for arguments that move to other registers.
//
// In one function, nothing may change but the register of a copy, or of a call's argument, and each
// read must still find the value that it found before. What is left over is a claim on others: that
// callers put an argument where the function now looks for it. Those claims are then matched.
#pragma once

#include <map>
#include <string>

#include "check/proof/code.h"
#include "check/proof/doubt.h"

namespace optswarm::proof {

/// How one function takes and passes arguments. It outlives the module.
struct Passing {
  /// From an argument's usual register to the one that it is in.
  using Places = std::map<unsigned, unsigned>;
  struct Call {
    /// Empty if it is not known.
    std::string callee;
    Places places;
  };

  std::string function;
  /// Whether it can be reached only by direct calls in the module.
  bool is_private = false;
  Places on_entry{};
  std::vector<Call> calls{};
  /// How often its IR calls each function.
  std::map<std::string, int> calls_in_source{};
};

/// Throws Error with the reason if the proof fails.
Passing prove_conventions(const Code& before, const Code& after);

/// `all` has every function of the module.
std::vector<Doubt> match_conventions(const std::vector<Passing>& all);

}  // namespace optswarm::proof
