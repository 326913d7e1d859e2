// ARMv6-M's only jump reaches 2 KB, and no linker makes it reach further. So a stub that ends with
// a jump to a function has to lie just before that function, in the section of packing.h.
//
//   one:   movs r1, #0
//          b.n  put
//   other: movs r1, #1
//   put:   ...
//
// The outliner asks here which of them it may make, and packing then keeps them together.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "machine/arch/architecture.h"

namespace optswarm::machine {

class NearJumps {
 public:
  /// `functions` are those that may have stubs, with the stubs so far.
  explicit NearJumps(const Functions& functions);

  /// Whether a stub that ends in this call has to be near the callee.
  [[nodiscard]] bool binds(const llvm::MachineInstr& call) const;
  /// The callee, if a stub can lie before it; or null.
  [[nodiscard]] llvm::MachineFunction* home_for(const llvm::MachineInstr& call) const {
    return homes_.lookup(callee_of(call));
  }
  /// A stub gets an unwind table from its users, and with one it is not packed.
  static bool may_use(const llvm::MachineFunction& user) {
    return !user.getFunction().hasUWTable();
  }

  /// Whether all would still reach, with one more stub of so many bytes.
  [[nodiscard]] bool has_room(const llvm::MachineFunction& home, int bytes) const;
  void take(const llvm::MachineFunction& home, int bytes);

 private:
  /// The function that it leads to in the end, which has no such jump itself.
  [[nodiscard]] const llvm::MachineFunction* last_of(const llvm::MachineFunction& home) const;

  /// See Packing::near_only.
  llvm::StringRef jump_;
  llvm::DenseMap<const llvm::Function*, llvm::MachineFunction*> homes_;
  /// By last function, the most that the stubs before it can take.
  llvm::DenseMap<const llvm::MachineFunction*, int> taken_;
};

}  // namespace optswarm::machine
