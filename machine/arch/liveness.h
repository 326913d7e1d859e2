#pragma once

#include <llvm/ADT/DenseMap.h>

#include "machine/arch/architecture.h"

namespace optswarm::machine {

/// Where a function needs its Scratch registers. LLVM's own lists of live registers are not kept up
/// this late, and do not know that a shared prologue reads the return address.
class Liveness {
 public:
  explicit Liveness(const llvm::MachineFunction& function);

  /// Those that hold something just before an instruction.
  [[nodiscard]] Scratch before(const llvm::MachineInstr& instruction) const {
    return before_.lookup(&instruction) | always_;
  }
  /// Those that it reads or writes.
  [[nodiscard]] Scratch touched(const llvm::MachineInstr& instruction) const {
    const Effect effect = effect_of(instruction);
    return effect.reads | effect.writes;
  }
  /// Notes on a new instruction that it needs these.
  static void hand_on(Scratch needed, llvm::MachineInstr& instruction);

 private:
  struct Effect {
    Scratch reads = 0;
    Scratch writes = 0;
  };
  using Registers = llvm::SmallVector<std::pair<Scratch, llvm::MCRegister>, 3>;

  static Registers registers_of(const llvm::MachineFunction& function);
  [[nodiscard]] Effect effect_of(const llvm::MachineInstr& instruction) const;

  const Architecture& architecture_;
  Registers registers_;
  /// Those that belong to the caller or to the user.
  Scratch always_ = 0;
  llvm::DenseMap<const llvm::MachineInstr*, Scratch> before_;
};

}  // namespace optswarm::machine
