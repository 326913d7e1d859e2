// The proof for a choice of registers.
//
// The code still names virtual registers, and a table gives each a register of the machine. That is
// right if no read finds its register overwritten, on any path, since the value was last written.
// A dataflow analysis follows two facts for each part of each value: that it may have been written,
// and that its register may since have been given to another. A copy within one register writes
// nothing.
#pragma once

#include <llvm/CodeGen/VirtRegMap.h>

#include "check/proof/code.h"

namespace optswarm::proof {

struct Assignment {
  struct Entry {
    /// 0 if it has none yet.
    unsigned physical = 0;
    /// Whether its instructions can name that register.
    bool is_in_class = true;
    /// Whether its parts live each by themselves.
    bool has_lanes = false;
  };

  static Assignment of(const llvm::VirtRegMap& map);

  llvm::DenseMap<unsigned, Entry> entries;
};

/// Throws Error with the reason if the proof fails.
void prove_registers(const Code& before, const Code& after, const Assignment& assignment);

}  // namespace optswarm::proof
