// The same few instructions in each instruction set, so that one test runs on all.
#pragma once

#include "tests/machine/mir.h"

namespace optswarm::machine {

/// Each text is machine IR, with `{}` where something is to be filled in.
struct InstructionSet {
  const char* name;
  Mir::Target target;
  /// The first two argument registers, and the first two that callees preserve.
  std::array<const char*, 2> arguments;
  std::array<const char*, 2> saved;
  const char* register_class;
  /// To a register from a register; from a constant; and from memory at a register.
  const char* move;
  const char* constant;
  const char* load;
  /// Of a function, and what follows that to say what the call overwrites.
  const char* call;
  const char* clobbers;
  const char* tail_call;
  const char* leave;
  /// To a block if the first argument is zero, and if it is not.
  const char* if_zero;
  const char* unless_zero;
  /// The way to a stub, which is `OUTLINED_CODE_0` or a label in it.
  const char* stub_call;

  friend std::ostream& operator<<(std::ostream& stream, const InstructionSet& set) {
    return stream << set.name;
  }
};

inline constexpr InstructionSet kX86{
    .name = "X86",
    .target = {"x86_64-linux-gnu", "+sse2"},
    .arguments = {"$rdi", "$rsi"},
    .saved = {"$rbx", "$r14"},
    .register_class = "gr64",
    .move = "{} = MOV64rr {}",
    .constant = "{} = MOV64ri32 {}",
    .load = "{} = MOV64rm {}, 1, $noreg, 0, $noreg",
    .call = "CALL64pcrel32 @{}",
    .clobbers = "csr_64, implicit $rsp, implicit $ssp",
    .tail_call = "TAILJMPd64 @{}",
    .leave = "RET64",
    .if_zero = "TEST64rr $rdi, $rdi, implicit-def $eflags\nJCC_1 %bb.{}, 4, implicit $eflags",
    .unless_zero = "JCC_1 %bb.{}, 5",
    .stub_call = "CALL64pcrel32 label"};

inline constexpr InstructionSet kThumb{
    .name = "Thumb",
    .target = {"thumbv7em-none-eabi", "+thumb-mode"},
    .arguments = {"$r0", "$r1"},
    .saved = {"$r4", "$r5"},
    .register_class = "rgpr",
    .move = "{} = tMOVr {}, 14, $noreg",
    .constant = "{} = t2MOVi {}, 14, $noreg, $noreg",
    .load = "{} = t2LDRi12 {}, 0, 14, $noreg",
    .call = "tBL 14, $noreg, @{}",
    .clobbers = "csr_aapcs, implicit-def dead $lr, implicit $sp",
    .tail_call = "tTAILJMPdND @{}, 14, $noreg",
    .leave = "tBX_RET 14, $noreg",
    .if_zero = "tCMPi8 $r0, 0, 14, $noreg, implicit-def $cpsr\nt2Bcc %bb.{}, 0, $cpsr",
    .unless_zero = "t2Bcc %bb.{}, 1, $cpsr",
    .stub_call = "tBL 14, $noreg, @OUTLINED_CODE_0"};

/// Its `movs` sets the flags.
inline constexpr InstructionSet kThumb1 = [] {
  InstructionSet set = kThumb;
  set.name = "Thumb1";
  set.target.triple = "thumbv6m-none-eabi";
  set.register_class = "tgpr";
  set.constant = "{}, dead $cpsr = tMOVi8 {}, 14, $noreg";
  set.load = "{} = tLDRi {}, 0, 14, $noreg";
  set.if_zero = "tCMPi8 $r0, 0, 14, $noreg, implicit-def $cpsr\ntBcc %bb.{}, 0, $cpsr";
  set.unless_zero = "tBcc %bb.{}, 1, $cpsr";
  return set;
}();

inline constexpr InstructionSet kAArch64{
    .name = "AArch64",
    .target = {"aarch64-linux-gnu", "+neon"},
    .arguments = {"$x0", "$x1"},
    .saved = {"$x19", "$x20"},
    .register_class = "gpr64",
    .move = "{} = ORRXrs $xzr, {}, 0",
    .constant = "{} = MOVZXi {}, 0",
    .load = "{} = LDRXui {}, 0",
    .call = "BL @{}",
    .clobbers = "csr_aarch64_aapcs, implicit-def dead $lr, implicit $sp",
    .tail_call = "TCRETURNdi @{}, 0",
    .leave = "RET undef $lr",
    .if_zero = "CBZX $x0, %bb.{}",
    .unless_zero = "CBNZX $x0, %bb.{}",
    .stub_call = "BL label"};

inline constexpr InstructionSet kRiscV{.name = "RiscV",
                                       .target = {"riscv32-unknown-elf", "+a,+c,+relax"},
                                       .arguments = {"$x10", "$x11"},
                                       .saved = {"$x8", "$x9"},
                                       .register_class = "gpr",
                                       .move = "{} = ADDI {}, 0",
                                       .constant = "{} = ADDI $x0, {}",
                                       .load = "{} = LW {}, 0",
                                       .call = "PseudoCALL @{}",
                                       .clobbers = "csr_ilp32_lp64, implicit-def dead $x1",
                                       .tail_call = "PseudoTAIL @{}",
                                       .leave = "PseudoRET",
                                       .if_zero = "BEQ $x10, $x0, %bb.{}",
                                       .unless_zero = "BNE $x10, $x0, %bb.{}",
                                       .stub_call = "PseudoCALL @OUTLINED_CODE_0"};

}  // namespace optswarm::machine
