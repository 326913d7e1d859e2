// Keeps lines and variables right while instructions move, or go into stubs. None of it changes
// the code. The rules for unwinding are written after the link: see compiler/inspect/debug_frame.h.
//
//   mov r4, r0     x is in r4            call stub      x is nowhere
//   mov r0, r5     y is in r0     ->                    x is in r4, and y is nowhere
//   call put
#pragma once

#include <span>

#include "machine/live_registers.h"
#include "machine/units.h"

namespace optswarm::machine {

/// Whether it is a directive that the function has only because of -g.
bool is_only_for_debugger(const llvm::MachineInstr& instruction);

/// Makes a stub known to the debugger, if `user` is, as code from `line` of that.
void describe_stub(llvm::MachineFunction& stub, const llvm::MachineFunction& user,
                   const llvm::DebugLoc& line);

/// `line` of some function, for an instruction of a stub. Empty if there is none.
llvm::DebugLoc line_in_stub(const llvm::MachineFunction& stub, const llvm::DebugLoc& line);

/// The line for the way to a stub of this kind, which will stand for `place`.
llvm::DebugLoc line_of_way_in(std::span<const Unit> place, StubKind kind);

/// `way_in` follows `place`, whose instructions are about to be erased. Takes all that only a
/// debugger needs out of `place`, and gives `way_in` the labels of line_labels.h.
void hand_over_debug_info(std::span<const Unit> place, StubKind kind, llvm::MachineInstr& way_in);

/// Says that its variables are nowhere once it jumps to a library's epilogue.
void end_variables_at_shared_epilogues(llvm::MachineFunction& function);

/// For a unit that is about to move down to just before `to`. A variable that it sets is then
/// nowhere until it has run. Returns the place before which the unit has to go.
llvm::MachineBasicBlock::iterator delay_variables(const Unit& unit,
                                                  llvm::MachineBasicBlock::iterator to);

/// Those between `first` and `last` that are said to be in one of these registers are nowhere.
void forget_variables(llvm::MachineBasicBlock::iterator first,
                      llvm::MachineBasicBlock::iterator last, const RegisterFile& file,
                      RegisterSet changed);

/// The same wherever nothing in the function reads that register again. LLVM lets a variable stay
/// in a register after its last use, where a pass may since have put another value.
void forget_dead_variables(llvm::MachineFunction& function, const RegisterFile& file,
                           RegisterSet changed);

}  // namespace optswarm::machine
