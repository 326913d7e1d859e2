// What the passes on machine code need to know of instructions. LLVM installs no header of a back
// end, so opcodes and registers are known by their names.
#pragma once

#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCDwarf.h>
#include <llvm/Target/TargetMachine.h>

#include <memory>
#include <vector>

namespace optswarm::machine {

using Functions = std::vector<llvm::MachineFunction*>;

/// RISC-V counts only with its two-byte instructions.
enum class Isa : uint8_t { kOther, kX86, kThumb2, kRiscV };
Isa isa_of(const llvm::TargetMachine& machine, const llvm::TargetSubtargetInfo& target);
inline Isa isa_of(const llvm::MachineFunction& function) {
  return isa_of(function.getTarget(), function.getSubtarget());
}

bool has_feature(const llvm::TargetSubtargetInfo& target, llvm::StringRef name);

llvm::StringRef name_of(const llvm::MachineInstr& instruction);
/// Null if the target has none.
const llvm::MCInstrDesc* opcode_named(const llvm::MachineFunction& function, llvm::StringRef name);
llvm::MCRegister register_named(const llvm::MachineFunction& function, llvm::StringRef name);

/// A new instruction, without its operands yet.
llvm::MachineInstrBuilder add(llvm::MachineBasicBlock& block,
                              llvm::MachineBasicBlock::iterator before, llvm::StringRef opcode,
                              const llvm::DebugLoc& line = {});

/// The function that a call or tail call names, or null.
const llvm::Function* callee_of(const llvm::MachineInstr& instruction);
/// Null if it is no directive for the unwinder.
const llvm::MCCFIInstruction* directive_of(const llvm::MachineInstr& instruction);

/// Drops what the debug information says of it as a call.
void forget_call(llvm::MachineInstr& instruction);
/// Removes it, and that too.
void erase(llvm::MachineInstr& instruction);

/// Two-byte calls and jumps reach this far each way, less a margin.
inline constexpr int kNear = 2030;

/// Tells the bytes of instructions in the linked file. A direct call counts as a far one.
class Ruler {
 public:
  explicit Ruler(const llvm::MachineFunction& function);
  /// 0 for an x86 instruction that only the assembly printer expands.
  [[nodiscard]] int bytes(const llvm::MachineInstr& instruction) const;
  /// Whether this call or tail call becomes two bytes long if its callee is near.
  [[nodiscard]] bool shrinks(const llvm::MachineInstr& instruction) const;

 private:
  [[nodiscard]] int encoded_bytes(const llvm::MachineInstr& instruction) const;

  const llvm::MachineFunction& function_;
  Isa isa_;
  std::unique_ptr<llvm::MCCodeEmitter> encoder_;
};

}  // namespace optswarm::machine
