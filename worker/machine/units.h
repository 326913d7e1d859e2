// A program's machine code as one text, in which the outliner looks for repeats.
#pragma once

#include "worker/machine/liveness.h"

namespace optswarm::machine {

/// An instruction, or the few that x86 needs for a small constant.
struct Unit {
  enum class Role : uint8_t {
    /// It stays, and no repeat goes across it.
    kBarrier,
    kPlain,
    /// These two can only end a repeat.
    kCall,
    kExit
  };
  llvm::MachineInstr* first = nullptr;
  llvm::MachineInstr* last = nullptr;
  /// Equal for units that assemble to the same; 0 for a barrier.
  uint32_t token = 0;
  /// Equal for such units in any module; 0 if there is no telling.
  uint32_t hash = 0;
  Role role = Role::kBarrier;
  /// What it takes where it is, and in a stub.
  uint8_t bytes = 0;
  uint8_t stub_bytes = 0;
  Scratch live = 0;
  Scratch touched = 0;
  bool moves_stack = false;
  /// Its place in the program, roughly.
  int offset = 0;

  /// Of a unit that pushes a constant and pops it.
  [[nodiscard]] llvm::MachineInstr& pop() const {
    return *(last->isCFIInstruction() ? last->getPrevNode() : last);
  }
};

/// The hash of a run of units, for KnownStubs; 0 if it has none. Before a call their order does not
/// count, since line_up_arguments changes it.
class RunHash {
 public:
  /// What the units so far hash to with this one.
  uint32_t add(const Unit& unit) {
    known_ &= unit.hash != 0;
    sum_ += unit.hash;
    in_order_ = (in_order_ + unit.hash) * kOdd;
    return !known_ ? 0 : unit.role == Unit::Role::kCall ? sum_ : in_order_;
  }

 private:
  static constexpr uint32_t kOdd = 0x9e3779b1;
  bool known_ = true;
  uint32_t sum_ = 0;
  uint32_t in_order_ = 0;
};

struct Text {
  /// It ends with a barrier.
  std::vector<Unit> units;
  /// The offset at which each function ends.
  std::vector<int> ends;
};

/// Where not, a function is all barriers.
bool can_outline(llvm::MachineFunction& function);

Text text_of(const Functions& functions);

/// Stubs are named so, and numbered.
inline constexpr llvm::StringLiteral kStubName = "OUTLINED_CODE_";

/// The tail call that does what a call does, or null.
const llvm::MCInstrDesc* as_tail_call(const llvm::MachineInstr& call);

}  // namespace optswarm::machine
