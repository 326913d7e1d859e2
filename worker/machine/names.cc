#include "worker/machine/names.h"

#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/PassRegistry.h>

#include <set>

#include "system/error.h"

namespace optswarm::machine {

Names names_for(const llvm::Triple& triple) {
  if (triple.getArch() == llvm::Triple::x86_64) {
    // x87's instructions are known by a part of their names, for which the last two stand.
    return {.opcodes =
                "CFI_INSTRUCTION CALL64pcrel32 CALL64m CALL64r TAILJMPd64 TAILJMPm64 TAILJMPr64 "
                "RET64 PUSH64r PUSH64i32 POP64r MOV64rr MOV64ri32 MOV32ri LEA64r LEA64_32r "
                "LD_F80m FLDCW16m",
            .registers = "RAX RBX RCX RDX RSI RDI RBP RSP R11 R14 R15",
            .features = "retpoline harden-sls-ret lvi-cfi seses",
            .passes = "machine-outliner"};
  }
  if (triple.isThumb() || triple.isARM()) {
    return {.opcodes =
                "tB tBL tBLXr tBX_RET tTAILJMPdND tTAILJMPr tPOP_RET t2LDMIA_RET tCMPi8 "
                "CONSTPOOL_ENTRY JUMPTABLE_ADDRS JUMPTABLE_INSTS t2LoopEnd t2WhileLoopStart "
                "t2LDREX t2LDAEX t2STREX t2STLEX",
            .registers = "R0 R1 R2 R3 R4 R5 R6 R12 SP LR PC ITSTATE",
            .features = "thumb-mode thumb2 mclass lob mve reserve-r9 long-calls harden-sls-retbr",
            .passes = "machine-outliner arm-cp-islands"};
  }
  if (triple.isRISCV()) {
    return {.opcodes =
                "PseudoCALL PseudoCALLReg PseudoCALLIndirect PseudoTAIL PseudoTAILIndirect "
                "PseudoRET JALR AUIPC BEQ BNE LR_W LR_D SC_W SC_D",
            .registers = "X0 X1 X2 X5 X6 X7 X8 X9 X10 X11 X12 X13 X18",
            .features =
                "c zca zcmp e zve32x relax save-restore reserve-x5 reserve-x18 "
                "experimental-zicfilp|zicfilp experimental-zicfiss|zicfiss",
            .passes = "machine-outliner"};
  }
  return {};
}

void require_names(const llvm::TargetMachine& machine, const Names& names) {
  const auto require = [&](const char* kind, llvm::StringRef list, const auto& has) {
    for (const llvm::StringRef name : llvm::split(list, ' ')) {
      if (name.empty() || llvm::any_of(llvm::split(name, '|'), has)) continue;
      fail(
          "LLVM {} has no {} \"{}\" for {}, which optswarm's passes on machine code rely on\n"
          "  use an optswarm that was built for this LLVM",
          LLVM_VERSION_STRING, kind, name.str(), machine.getTargetTriple().getArchName().str());
    }
  };
  const llvm::MCInstrInfo& opcodes = *machine.getMCInstrInfo();
  require("opcode", names.opcodes, [&](llvm::StringRef name) {
    return llvm::any_of(llvm::seq(opcodes.getNumOpcodes()),
                        [&](unsigned one) { return opcodes.getName(one) == name; });
  });
  const llvm::MCRegisterInfo& registers = *machine.getMCRegisterInfo();
  require("register", names.registers, [&](llvm::StringRef name) {
    return llvm::any_of(llvm::seq(registers.getNumRegs()),
                        [&](unsigned one) { return name == registers.getName(one); });
  });
  require("feature", names.features, [&](llvm::StringRef name) {
    return llvm::any_of(machine.getMCSubtargetInfo()->getAllProcessorFeatures(),
                        [&](const llvm::SubtargetFeatureKV& one) { return name == one.Key; });
  });
  require("pass", names.passes, [](llvm::StringRef name) {
    return llvm::PassRegistry::getPassRegistry()->getPassInfo(name) != nullptr;
  });
}

void require_names(const llvm::TargetMachine& machine) {
  static thread_local std::set<const llvm::Target*> complete;
  if (complete.contains(&machine.getTarget())) return;
  require_names(machine, names_for(machine.getTargetTriple()));
  complete.insert(&machine.getTarget());
}

}  // namespace optswarm::machine
