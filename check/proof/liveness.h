// Which registers hold a value that may yet be read. It believes no `dead` or `killed` flag, and no
// list of live registers.
#pragma once

#include <optional>

#include "check/proof/code.h"

namespace optswarm::proof {

/// The register that a write to this one replaces: one of 32 bits clears the rest of its own.
unsigned replaced_by(unsigned written, const Target& target);

class Liveness {
 public:
  /// For code that has its frame, `kept` is what the caller, or an unwinder, relies on: it is read
  /// at every call and return. Without it, only operands count.
  Liveness(const Code& code, std::optional<Units> kept);

  /// What is live before each instruction of the block at `place`, and then at its end.
  [[nodiscard]] std::vector<Units> through(size_t place) const;
  [[nodiscard]] const Units& on_entry_to(size_t place) const { return entries_[place]; }

 private:
  [[nodiscard]] Units at_end_of(const Block& block) const;
  void step_back(const Instruction& instruction, Units& live) const;

  const Code& code_;
  std::optional<Units> kept_;
  std::vector<size_t> places_;
  std::vector<Units> entries_;
};

/// For each instruction of each block: whether it lies on a way from a load-reserved to a
/// store-conditional, these included. Empty if the function has none.
std::vector<std::vector<bool>> atomic_sequences(const Code& code);

}  // namespace optswarm::proof
