// The proof for code that has moved into stubs, or changed its order.
//
// Fixed instructions, such as calls and branches, cut each block of the old code into stretches.
// The new code is run on unknown values, into each stub and back. It has to come to the same fixed
// instructions in the same order, having done what each stretch did (see stretch.h), with the same
// memory and the same value in each live register. By induction, the two then run alike for all
// inputs.
//
// The way to a stub has effects of its own, which are run too: it overwrites the link register or
// pushes, and the linker's veneer may overwrite one more. The stack pointer and the reserved
// registers are always live. An unwinder has to find the same caller at every instruction.
#pragma once

#include <set>

#include "check/proof/code.h"

namespace optswarm::proof {

/// The functions that sharing has made.
class Stubs {
 public:
  struct Entry {
    const Code* code;
    size_t index;
  };

  /// `code` must outlive it.
  void add(const Code& code);
  /// Null unless the operand names the start of a stub.
  [[nodiscard]] const Entry* find(const Operand* operand) const;

 private:
  llvm::DenseMap<const void*, Entry> entries_;
};

/// What the rest of the program relies on.
struct Surroundings {
  /// The registers that a function's callers take to be preserved.
  Units preserved;
  /// Those that no function may change, beyond what this one reserves.
  Units reserved;
  /// The step makes no stubs, and may give values other registers.
  bool only_arranges = false;
};

/// Returns the functions that have the stubs which it uses. Throws Error with the reason if the
/// proof fails.
std::set<const Code*> prove_sharing(const Code& before, const Code& after, const Stubs& stubs,
                                    const Surroundings& surroundings);

}  // namespace optswarm::proof
