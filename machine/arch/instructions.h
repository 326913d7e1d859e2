// Reading and writing machine instructions, on any target.
#pragma once

#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/MC/MCDwarf.h>
#include <llvm/Target/TargetMachine.h>

#include <vector>

namespace optswarm::machine {

using Functions = std::vector<llvm::MachineFunction*>;

bool has_feature(const llvm::TargetSubtargetInfo& target, llvm::StringRef name);
/// With commas between them, such as "+c,-relax".
llvm::StringRef features_of(const llvm::Function& function);

llvm::StringRef name_of(const llvm::MachineInstr& instruction);
/// Null if the target has none.
const llvm::MCInstrDesc* opcode_named(const llvm::MachineFunction& function, llvm::StringRef name);
llvm::MCRegister register_named(const llvm::MachineFunction& function, llvm::StringRef name);

/// A new instruction, without its operands yet.
llvm::MachineInstrBuilder add(llvm::MachineBasicBlock& block,
                              llvm::MachineBasicBlock::iterator before, llvm::StringRef opcode,
                              const llvm::DebugLoc& line = {});

/// Gives `copy` the explicit operands of `original`, but for the first `skipped`. A constant of the
/// pool goes into that of the copy's function.
void copy_operands(const llvm::MachineInstr& original, const llvm::MachineInstrBuilder& copy,
                   unsigned skipped = 0);

/// The function that a call, a tail call or a branch names, or null.
const llvm::Function* callee_of(const llvm::MachineInstr& instruction);
/// Whether it returns, or jumps to another function.
bool is_exit(const llvm::MachineInstr& instruction);
/// What an operand names in its function's pool; null if only the back end can read that. It holds
/// until the constants have their places among the code.
const llvm::Constant* constant_of(const llvm::MachineOperand& operand);
/// Null if it is no directive for the unwinder.
const llvm::MCCFIInstruction* directive_of(const llvm::MachineInstr& instruction);

/// What the printer aligns it to.
llvm::Align alignment_of(const llvm::MachineFunction& function);

/// Drops what the debug information says of it as a call.
void forget_call(llvm::MachineInstr& instruction);
/// Removes it, and that too.
void erase(llvm::MachineInstr& instruction);

}  // namespace optswarm::machine
