// The proof that an exception can pass each call.
//
// In a function with a table of call sites, an exception from a call without an entry ends the
// program. LLVM writes no entry for a call of a `nounwind` function, and all shared code is marked
// so, also where it goes on to a function that throws.
#pragma once

#include <map>
#include <set>
#include <string>

#include "check/proof/code.h"
#include "check/proof/doubt.h"

namespace optswarm::proof {

/// It outlives the module.
class Throwing {
 public:
  /// Takes each function as it is printed.
  void add(const Code& code);
  [[nodiscard]] std::vector<Doubt> doubts() const;

 private:
  struct Shared {
    /// The shared code that it goes on to, and whether it goes on to anything else that may throw.
    std::set<std::string> next;
    bool throws = false;
  };
  [[nodiscard]] bool throws(const std::string& name, std::set<std::string>& seen) const;

  std::map<std::string, Shared> shared_;
  /// Each caller, with the shared code that it calls without an entry.
  std::set<std::pair<std::string, std::string>> unlisted_;
};

}  // namespace optswarm::proof
