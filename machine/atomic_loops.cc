#include "machine/atomic_loops.h"

#include "machine/arch/architecture.h"

namespace optswarm::machine {
namespace {

Blocks blocks_with(const llvm::MachineFunction& function, llvm::ArrayRef<llvm::StringRef> opcodes) {
  Blocks blocks;
  for (const llvm::MachineBasicBlock& block : function) {
    for (const llvm::MachineInstr& instruction : block.instrs()) {
      const auto matches = [&](llvm::StringRef one) {
        return name_of(instruction).starts_with(one);
      };
      if (instruction.mayLoadOrStore() && llvm::any_of(opcodes, matches)) blocks.insert(&block);
    }
  }
  return blocks;
}

/// The blocks that `next` leads to from `starts`, short of any of `stops`.
template <class Next>
Blocks reached(const Blocks& starts, const Blocks& stops, const Next& next) {
  Blocks seen;
  for (std::vector open(starts.begin(), starts.end()); !open.empty();) {
    const llvm::MachineBasicBlock* block = open.back();
    open.pop_back();
    for (const llvm::MachineBasicBlock* other : next(block)) {
      if (!stops.contains(other) && seen.insert(other).second) open.push_back(other);
    }
  }
  return seen;
}

}  // namespace

Blocks blocks_of_atomic_loops(const llvm::MachineFunction& function) {
  const AtomicOpcodes opcodes = architecture_of(function).atomic_opcodes();
  const Blocks loads = blocks_with(function, opcodes.loads);
  if (loads.empty() || !is_guarded(function.getFunction())) return {};
  Blocks all = loads;
  Blocks lone_stores;
  for (const llvm::MachineBasicBlock* block : blocks_with(function, opcodes.stores)) {
    if (all.insert(block).second) lone_stores.insert(block);
  }
  const Blocks after = reached(loads, all, [](const auto* one) { return one->successors(); });
  for (const llvm::MachineBasicBlock* block :
       reached(lone_stores, all, [](const auto* one) { return one->predecessors(); })) {
    if (after.contains(block)) all.insert(block);
  }
  return all;
}

}  // namespace optswarm::machine
