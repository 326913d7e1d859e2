#pragma once

#include <llvm/ADT/DenseMap.h>

#include "worker/machine/instructions.h"

namespace optswarm::machine {

/// A set of the few registers that the way to a stub may overwrite.
using Scratch = uint8_t;
/// On RISC-V ra, t0 and t1; on Thumb lr and r12; on x86-64 r11.
inline constexpr Scratch kLink = 1;
inline constexpr Scratch kOtherLink = 2;
inline constexpr Scratch kTemporary = 4;

/// Where a function needs those registers. LLVM's own lists of live registers are not kept up this
/// late, and do not know that RISC-V's shared prologues read ra.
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

  Registers registers_;
  /// Those that belong to the caller or to the user.
  Scratch always_ = 0;
  llvm::DenseMap<const llvm::MachineInstr*, Scratch> before_;
};

}  // namespace optswarm::machine
