// Stubs: pieces of machine code that several places share.
#pragma once

#include <llvm/CodeGen/MachineModuleInfo.h>

#include <span>

#include "machine/units.h"

namespace optswarm::machine {

class Stubs final : public StubPool {
 public:
  Stubs(llvm::Module& module, llvm::MachineModuleInfo& code) : module_(module), code_(code) {}

  /// Makes a stub of these units, and returns its name as an operand. Unless stubs are pooled,
  /// it is a function that follows `neighbour`.
  llvm::MachineOperand make(std::span<const Unit> body, StubKind kind,
                            llvm::MachineFunction& neighbour);
  [[nodiscard]] bool one_ends_in(const llvm::Function* callee) const {
    return entered_.contains(callee);
  }
  /// Puts the way to a stub in the place of the units that it repeats.
  void use(const llvm::MachineOperand& stub, StubKind kind, std::span<const Unit> place);

  llvm::MachineBasicBlock& pool(const llvm::MachineFunction& user) override;
  llvm::MachineOperand label(llvm::MachineInstr& first) override;

 private:
  llvm::MachineBasicBlock& new_function(const llvm::MachineFunction& like);

  llvm::Module& module_;
  llvm::MachineModuleInfo& code_;
  llvm::MachineBasicBlock* pool_ = nullptr;
  /// Stubs of the pool that no other runs on into.
  llvm::DenseMap<const llvm::MCSymbol*, llvm::MachineInstr*> open_;
  llvm::DenseSet<const llvm::Function*> entered_;
  int made_ = 0;
};

/// Comes last. A stub is never on the stack when something throws, so it is `nounwind` and needs no
/// entry in an unwind table. But LLVM leaves a call of a `nounwind` function out of the caller's
/// call-site table, and an exception that comes from such a call ends in std::terminate. So where a
/// stub ends in a function that may throw, this has the call name it as a bare symbol.
void keep_call_sites(llvm::MachineFunction& function);

}  // namespace optswarm::machine
