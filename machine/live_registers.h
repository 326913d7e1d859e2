// Which general registers, and whether the flags, hold a value that may yet be read. LLVM's own
// lists and marks are not kept up this late.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "machine/arch/architecture.h"

namespace optswarm::machine {

/// A bit for each general register, by its number in machine code, and two more.
using RegisterSet = uint64_t;
inline constexpr int kGeneralRegisters = 32;
inline constexpr RegisterSet kAllGeneral = (RegisterSet{1} << kGeneralRegisters) - 1;
inline constexpr RegisterSet kConditionFlags = RegisterSet{1} << kGeneralRegisters;
/// It stands for all the rest, and is always live.
inline constexpr RegisterSet kOtherRegisters = kConditionFlags << 1;

struct Effect {
  RegisterSet reads = 0;
  RegisterSet writes = 0;
};

/// The registers of one instruction set.
class RegisterFile {
 public:
  explicit RegisterFile(const llvm::MachineFunction& any);

  [[nodiscard]] RegisterSet set_of(llvm::Register one) const { return sets_[one.id()]; }
  /// -1 unless it is a general register, or a part of one.
  [[nodiscard]] int number_of(llvm::Register one) const;
  /// The same part of another general register; none if that has no such part.
  [[nodiscard]] llvm::MCRegister sibling(llvm::Register one, int number) const;
  /// Whether the operand leaves some of the register as it was.
  [[nodiscard]] bool writes_part(const llvm::MachineOperand& written) const;
  [[nodiscard]] Effect effect_of(const llvm::MachineInstr& instruction) const;

 private:
  [[nodiscard]] RegisterSet lost_by(const llvm::MachineOperand& mask) const;

  const llvm::TargetRegisterInfo& info_;
  std::vector<RegisterSet> sets_;
  std::array<llvm::MCRegister, kGeneralRegisters> wholes_{};
  /// Whether a write to it replaces the whole of a general register, or of the flags.
  llvm::BitVector replaces_;
};

class LiveRegisters {
 public:
  LiveRegisters(const llvm::MachineFunction& function, const RegisterFile& file);

  /// Each has those that the function may not touch.
  [[nodiscard]] RegisterSet before(const llvm::MachineInstr& instruction) const {
    return around_.lookup(&instruction).first | untouchable_;
  }
  [[nodiscard]] RegisterSet after(const llvm::MachineInstr& instruction) const {
    return around_.lookup(&instruction).second | untouchable_;
  }
  /// Those that are reserved, or that its caller relies on and it does not save.
  [[nodiscard]] RegisterSet untouchable() const { return untouchable_; }
  /// Those that a callee preserves.
  [[nodiscard]] RegisterSet preserved() const { return preserved_; }

 private:
  [[nodiscard]] Effect effect_of(const llvm::MachineInstr& instruction) const;

  const RegisterFile& file_;
  const Architecture& architecture_;
  RegisterSet untouchable_ = kOtherRegisters;
  RegisterSet preserved_ = 0;
  RegisterSet link_ = 0;
  RegisterSet results_ = 0;
  llvm::DenseMap<const llvm::MachineInstr*, std::pair<RegisterSet, RegisterSet>> around_;
};

}  // namespace optswarm::machine
