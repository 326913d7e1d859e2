// A program's machine code as one text, in which the outliner looks for repeats.
#pragma once

#include "machine/arch/liveness.h"

namespace optswarm::machine {

/// An instruction, or an Idiom.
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
  Role role = Role::kBarrier;
  /// What it takes where it is, and in a stub.
  uint8_t bytes = 0;
  uint8_t stub_bytes = 0;
  Scratch live = 0;
  Scratch touched = 0;
  bool moves_stack = false;
  /// Its place in the program, roughly.
  int offset = 0;

  /// The result of an Idiom.
  [[nodiscard]] llvm::MachineInstr& pop() const {
    return *(last->isCFIInstruction() ? last->getPrevNode() : last);
  }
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
