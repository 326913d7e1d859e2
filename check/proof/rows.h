// The rows of a function's unwind table, as its directives give them.
#pragma once

#include <llvm/MC/MCDwarf.h>

#include <map>
#include <vector>

#include "check/proof/target.h"

namespace optswarm::proof {

/// Registers go by DWARF's numbers. The CFA is the caller's stack pointer.
struct Row {
  struct Saved {
    /// In the register `place`, or else in memory at the CFA plus `place`.
    bool in_register;
    int64_t place;
    bool operator==(const Saved&) const = default;
  };

  int64_t cfa_register = 0;
  int64_t cfa_offset = 0;
  std::map<int64_t, Saved> saved{};
  /// The bytes that are pushed for a call, which a landing pad does without.
  int64_t argument_bytes = 0;
  /// A hash of the last directive that the proof does not read, such as an escape.
  uint64_t other = 0;

  bool operator==(const Row&) const = default;
};

/// Takes a function's directives in the order of their addresses.
class RowReader {
 public:
  explicit RowReader(const Rules& rules)
      : row_{.cfa_register = rules.first_cfa_register, .cfa_offset = rules.first_cfa_offset} {}

  /// Returns a hash of what the directive says.
  uint64_t follow(const llvm::MCCFIInstruction& directive);
  [[nodiscard]] const Row& row() const { return row_; }

 private:
  Row row_;
  std::vector<Row> remembered_;
};

}  // namespace optswarm::proof
