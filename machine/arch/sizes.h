#pragma once

#include <llvm/MC/MCCodeEmitter.h>

#include <memory>

#include "machine/arch/instructions.h"

namespace optswarm::machine {

class Architecture;

/// Two-byte calls and jumps reach this far each way, less a margin.
inline constexpr int kNear = 2030;

/// Tells the bytes of instructions in the linked file. A direct call counts as a far one.
class Sizes {
 public:
  explicit Sizes(const llvm::MachineFunction& function);
  /// 0 for an instruction that only the assembly printer can measure.
  [[nodiscard]] int bytes(const llvm::MachineInstr& instruction) const;
  /// Whether this call or tail call becomes two bytes long if its callee is near.
  [[nodiscard]] bool shrinks(const llvm::MachineInstr& instruction) const;

  /// For an architecture: what LLVM's back end reckons, and what its assembler writes.
  [[nodiscard]] int reckoned(const llvm::MachineInstr& instruction) const;
  [[nodiscard]] int encoded(const llvm::MCInst& instruction) const;

 private:
  const llvm::MachineFunction& function_;
  const Architecture& architecture_;
  mutable std::unique_ptr<llvm::MCCodeEmitter> encoder_;
};

}  // namespace optswarm::machine
