// x86-64.

#include <llvm/ADT/StringSwitch.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/MC/MCInst.h>

#include "machine/arch/architecture.h"
#include "machine/arch/x86_frames.h"

namespace optswarm::machine {
namespace {

/// A direct call or a far jump.
constexpr int kCall = 5;
/// Stands for an address, so that it takes four bytes.
constexpr int64_t kSomeAddress = 0x12345678;
/// What the unwind table spends on code that follows an epilogue, and on a push and its pop.
constexpr int kAfterEpilogue = 4;
constexpr int kAdjustmentBytes = 6;

class X86 final : public Architecture {
  [[nodiscard]] Names names() const override {
    // x87's instructions are known by a part of their names, for which the last two stand.
    return {.opcodes =
                "CFI_INSTRUCTION CALL64pcrel32 CALL64m CALL64r TAILJMPd64 TAILJMPm64 TAILJMPr64 "
                "RET64 PUSH64r PUSH64i32 POP64r MOV64rr MOV64ri32 MOV32ri LEA64r LEA64_32r "
                "RETI64 LD_F80m FLDCW16m",
            .registers = "RAX RBX RCX RDX RSI RDI RBP RSP R11 R14 R15 EFLAGS",
            .features = "retpoline harden-sls-ret lvi-cfi seses",
            .passes = "machine-outliner"};
  }
  [[nodiscard]] bool takes(const llvm::Triple& triple, const Target& /*target*/) const override {
    return triple.getArch() == llvm::Triple::x86_64 && !triple.isX32();
  }
  [[nodiscard]] llvm::StringRef fixing_pass() const override { return ""; }

  [[nodiscard]] int bytes(const Instruction& instruction, const Sizes& sizes) const override {
    if (instruction.isCall() && instruction.isReturn()) return kCall;
    if (instruction.isPseudo() || !llvm::isTargetSpecificOpcode(instruction.getOpcode())) return 0;
    llvm::MCInst plain;
    plain.setOpcode(instruction.getOpcode());
    for (const llvm::MachineOperand& operand : instruction.explicit_operands()) {
      if (operand.isRegMask()) continue;
      plain.addOperand(operand.isReg() ? llvm::MCOperand::createReg(operand.getReg())
                                       : llvm::MCOperand::createImm(
                                             operand.isImm() ? operand.getImm() : kSomeAddress));
    }
    // The assembly printer takes the form with a one-byte constant where there is one.
    llvm::StringRef name = name_of(instruction);
    name.consume_back("32");
    if (name.ends_with("i") && plain.size() > 0) {
      const llvm::MCOperand& last = plain.getOperand(plain.size() - 1);
      const llvm::MCInstrDesc* shorter = opcode_named(*instruction.getMF(), (name + "8").str());
      if (shorter != nullptr && last.isImm() && llvm::isInt<8>(last.getImm()))
        plain.setOpcode(shorter->getOpcode());
    }
    return sizes.encoded(plain);
  }
  [[nodiscard]] bool shrinks(const Instruction& /*call*/) const override { return false; }

  [[nodiscard]] BranchRange jump_range() const override { return {126, 129, 2, 5}; }
  [[nodiscard]] BranchRange branch_range(
      const Block& /*block*/, llvm::ArrayRef<llvm::MachineOperand> /*condition*/) const override {
    return {126, 129, 2, 6};
  }
  [[nodiscard]] int byte_table_range() const override { return 0; }
  [[nodiscard]] int bytes_unless_last(const Block& block) const override {
    const bool undoes_frame = block.isReturnBlock() && block.getParent()->needsFrameMoves() &&
                              llvm::any_of(block, directive_of);
    return undoes_frame ? kAfterEpilogue : 0;
  }
  [[nodiscard]] bool pins_blocks(const Instruction& /*terminator*/) const override { return false; }

  [[nodiscard]] GeneralRegisters general_registers() const override {
    return {.class_name = "GR64",
            .short_ones = 0xFF,
            .hints = {{{7, 3, 3}, {6, 14, 2}, {2, 15, 1}}},
            .flags = "EFLAGS"};
  }
  /// It takes a prefix to name r8 to r15, unless the instruction has one anyway for 64 bits.
  [[nodiscard]] std::optional<ShortForm> short_form(const Instruction& instruction) const override {
    if (instruction.isCopy()) return form_of_copy(instruction, 3);
    const llvm::StringRef name = name_of(instruction);
    if (!llvm::isTargetSpecificOpcode(instruction.getOpcode()) ||
        (name.contains("64") && !name.starts_with("LEA64_32")))
      return std::nullopt;
    ShortForm form{.bytes = 1};
    size_t count = 0;
    for (const llvm::MachineOperand& operand : instruction.explicit_operands()) {
      if (operand.isReg() && operand.getReg().isVirtual() && count < form.registers.size() &&
          !llvm::is_contained(form.registers, operand.getReg()))
        form.registers.at(count++) = operand.getReg();
    }
    return count > 0 ? std::optional(form) : std::nullopt;
  }
  [[nodiscard]] llvm::StringRef stack_pointer() const override { return "RSP"; }
  [[nodiscard]] std::vector<ScratchRegister> scratch_registers() const override {
    return {{kTemporary, "R11"}};
  }
  [[nodiscard]] std::vector<llvm::StringRef> prologue_scratch(
      const llvm::MachineFunction& function) const override {
    if (function.getFunction().hasFnAttribute("probe-stack")) return {"R11"};
    return {};
  }
  void widen_reserved(llvm::ArrayRef<llvm::StringRef> /*features*/,
                      RegisterNames& /*reserved*/) const override {}
  [[nodiscard]] std::string features_to_spare(const llvm::Function& /*function*/,
                                              const RegisterNames& reserved) const override {
    return reserving(reserved);
  }

  [[nodiscard]] ArgumentRegisters argument_registers() const override {
    return {"RDI", "RSI", "RDX", "RCX", "RBX", "R14", "R15"};
  }
  [[nodiscard]] bool passes_result_apart() const override { return false; }
  [[nodiscard]] unsigned spare_places(const llvm::Function& /*function*/,
                                      const Target& /*target*/) const override {
    return kAllPlaces;
  }
  [[nodiscard]] bool realigns_needlessly(const Target& /*target*/) const override { return false; }
  [[nodiscard]] bool unwinds_late_prologue() const override { return true; }
  [[nodiscard]] bool unwinds_anywhere(const llvm::Function& function) const override {
    return function.hasUWTable();
  }
  [[nodiscard]] bool prologue_keeps_link(const llvm::Function& /*function*/) const override {
    return true;
  }
  [[nodiscard]] bool calls_push() const override { return true; }
  [[nodiscard]] bool restores_link(const Instruction& /*exit*/) const override { return true; }
  [[nodiscard]] bool is_frame_helper(llvm::StringRef /*symbol*/) const override { return false; }
  [[nodiscard]] llvm::StringRef tail_call_for(const Instruction& call) const override {
    return llvm::StringSwitch<llvm::StringRef>(name_of(call))
        .Case("CALL64pcrel32", "TAILJMPd64")
        .Case("CALL64m", "TAILJMPm64")
        .Case("CALL64r", "TAILJMPr64")
        .Default("");
  }

  [[nodiscard]] AtomicOpcodes atomic_opcodes() const override { return {}; }
  /// Not if it may keep data below its stack pointer, where a call would write.
  [[nodiscard]] bool can_outline(llvm::MachineFunction& function) const override {
    const llvm::MachineFrameInfo& frame = function.getFrameInfo();
    return function.getSubtarget().getInstrInfo()->isFunctionSafeToOutlineFrom(function, true) ||
           llvm::all_of(llvm::seq(0, frame.getObjectIndexEnd()),
                        [&](int object) { return frame.isDeadObjectIndex(object); });
  }
  [[nodiscard]] bool is_tied_to_place(const Instruction& /*instruction*/) const override {
    return false;
  }
  /// The operands of x87 instructions do not say what they do to its stack of registers.
  [[nodiscard]] bool has_hidden_state(const Instruction& instruction) const override {
    return name_of(instruction).contains("_F") || name_of(instruction).starts_with("F");
  }
  /// A push of a constant and a pop, perhaps with directives for the unwinder.
  [[nodiscard]] std::optional<Idiom> idiom_at(Instruction& first,
                                              const Sizes& sizes) const override {
    if (name_of(first) != "PUSH64i32" || !first.getOperand(0).isImm()) return std::nullopt;
    const auto adjusts = [](const Instruction* one, int by) {
      const llvm::MCCFIInstruction* directive = one != nullptr ? directive_of(*one) : nullptr;
      return directive != nullptr &&
             directive->getOperation() == llvm::MCCFIInstruction::OpAdjustCfaOffset &&
             directive->getOffset() == by;
    };
    const bool directed = adjusts(first.getNextNode(), 8);
    Instruction* pop = directed ? first.getNextNode()->getNextNode() : first.getNextNode();
    if (pop == nullptr || name_of(*pop) != "POP64r" ||
        (directed && !adjusts(pop->getNextNode(), -8)))
      return std::nullopt;
    return Idiom{
        .last = directed ? pop->getNextNode() : pop,
        .result = pop,
        .bytes = sizes.bytes(first) + sizes.bytes(*pop) + (directed ? kAdjustmentBytes : 0),
        .stub_bytes = first.getOperand(0).getImm() < 0 ? 7 : 5};
  }
  [[nodiscard]] bool loads_literal(const Instruction& /*instruction*/) const override {
    return false;
  }

  [[nodiscard]] bool pools_stubs() const override { return true; }
  [[nodiscard]] std::vector<Route> routes(
      const llvm::MachineFunction& /*function*/) const override {
    return {{StubKind::kCall, 0, 0, kCall, kCall, 1}, {StubKind::kThunk, 0, 0, kCall, kCall, 0}};
  }
  llvm::MachineInstrBuilder add_way_in(
      StubKind /*kind*/, llvm::MachineOperand stub, const Spot& spot,
      llvm::ArrayRef<const Instruction*> /*replaced*/) const override {
    return spot.add("CALL64pcrel32").add(stub);
  }
  void add_way_back(StubKind /*kind*/, const Spot& spot) const override {
    std::ignore = spot.add("RET64");
  }
  void add_as_tail_call(const Instruction& call, const Spot& spot) const override {
    copy_operands(call, spot.add(tail_call_for(call)));
  }
  /// Without its push and pop, the stub's stack pointer is the same throughout.
  void add_idiom(const Instruction& first, const Instruction& result,
                 const Spot& spot) const override {
    const int64_t value = first.getOperand(0).getImm();
    const llvm::Register whole = result.getOperand(0).getReg();
    const auto lower_half =
        *first.getMF()->getSubtarget().getRegisterInfo()->subregs(whole).begin();
    spot.add(value < 0 ? "MOV64ri32" : "MOV32ri")
        .addDef(value < 0 ? whole : llvm::Register(lower_half))
        .addImm(value);
  }
  void share_frames(const Functions& functions, StubPool& stubs) const override {
    share_x86_frames(functions, stubs);
  }
  [[nodiscard]] std::optional<Packing> packing() const override { return std::nullopt; }
};

}  // namespace

const Architecture& x86() {
  static const X86 one;
  return one;
}

}  // namespace optswarm::machine
