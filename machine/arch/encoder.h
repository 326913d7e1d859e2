// From an instruction of machine IR to its encoding, and back. It is for those of two or four bytes
// that name only registers, numbers and the target of a branch.
#pragma once

#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>

#include <optional>

#include "machine/arch/stub_parts.h"

namespace optswarm::machine {

/// The name of the rules for the function's instruction set; empty if there are none.
llvm::StringRef rule_set_of(const llvm::MachineFunction& function);

class Encoder {
 public:
  explicit Encoder(const llvm::MachineFunction& any);

  /// A branch gets the offset 0.
  [[nodiscard]] std::optional<uint32_t> encode(const llvm::MachineInstr& instruction) const;
  /// Null if LLVM knows no such instruction. A branch gets the target of `like`.
  llvm::MachineInstr* add(uint32_t code, const Spot& spot, const llvm::MachineInstr& like) const;

 private:
  std::unique_ptr<llvm::MCCodeEmitter> emitter_;
  std::unique_ptr<llvm::MCDisassembler> disassembler_;
};

}  // namespace optswarm::machine
