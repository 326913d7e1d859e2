// Thumb-2, and the Thumb-1 of Cortex-M0, M0+ and M23, which is a part of it.

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "machine/arch/architecture.h"

namespace optswarm::machine {
namespace {

/// A function's entry in .ARM.exidx.
constexpr int kUnwindEntry = 8;
constexpr int kCbzRange = 126;

/// Gives an instruction its condition.
const llvm::MachineInstrBuilder& always(const llvm::MachineInstrBuilder& instruction) {
  constexpr int kAlways = 14;
  return instruction.addImm(kAlways).addReg(0);
}

bool compares_with_zero(const llvm::MachineInstr& instruction) {
  return name_of(instruction) == "tCMPi8" && instruction.getOperand(1).getImm() == 0;
}

const ShortFormTable& short_forms() {
  using enum ShortForm::Needs;
  static const ShortFormTable table{
      {"t2LDRi12 t2STRi12", kShort, 0, 124, 4},
      {"t2LDRHi12 t2STRHi12", kShort, 0, 62, 2},
      {"t2LDRBi12 t2STRBi12", kShort, 0, 31},
      {"t2LDRs t2STRs t2LDRHs t2STRHs t2LDRBs t2STRBs t2LDRSBs t2LDRSHs", kShort, 0, 0},
      {"t2UXTB t2UXTH t2SXTB t2SXTH", kShort, 0, 0},
      {"t2MOVi t2CMPri", kShort, 0, 255},
      {"t2RSBri", kShort, 0, 0},
      {"t2ADDri t2SUBri", kShort, 0, 7},
      {"t2ADDri t2SUBri", kBoth, 0, 255},
      {"t2LDRpci t2LEApcrel t2LSLri t2LSRri t2ASRri t2SUBrr t2MVNr t2TSTrr t2REV t2REV16", kShort},
      {"t2ADDrr", kEither},
      {"t2ANDrr t2ORRrr t2EORrr t2BICrr t2MUL t2LSLrr t2LSRrr t2ASRrr t2ADCrr t2SBCrr", kBoth},
  };
  return table;
}

/// The pass that places the constants also joins instructions, if nothing between interferes.
void declare_effects(const llvm::MachineInstrBuilder& way_in,
                     llvm::ArrayRef<const llvm::MachineInstr*> replaced) {
  for (const llvm::MachineInstr* instruction : replaced) {
    for (const llvm::MachineOperand& one : instruction->operands()) {
      if (one.isReg() && one.getReg())
        way_in.addReg(one.getReg(), llvm::RegState::Implicit | llvm::getDefRegState(one.isDef()));
    }
  }
}

uint64_t argument_bytes(const llvm::CallBase& call) {
  constexpr uint64_t kWord = 4;
  uint64_t bytes = 0;
  for (const unsigned place : llvm::seq(call.arg_size())) {
    llvm::Type* type = call.isByValArgument(place) ? call.getParamByValType(place)
                                                   : call.getArgOperand(place)->getType();
    if (type->isSized())
      bytes += llvm::alignTo(call.getDataLayout().getTypeAllocSize(type).getFixedValue(), kWord);
  }
  return bytes;
}

class Thumb : public Architecture {
 protected:
  /// Without it, a comparison with zero is like any other.
  [[nodiscard]] virtual bool has_cbz() const { return true; }

  [[nodiscard]] Names names() const override {
    return {
        .opcodes =
            "tB tBfar tBL tBLXr tBX_RET tTAILJMPdND tTAILJMPr tPOP_RET tLDRpci tTBB_JT tTBH_JT "
            "t2LDMIA_RET tCMPi8 t2ADDri t2LDRpci VLDRS "
            "t2ADDrr t2RSBri CONSTPOOL_ENTRY JUMPTABLE_ADDRS JUMPTABLE_INSTS t2LoopEnd "
            "t2WhileLoopStart t2LDREX t2LDAEX t2STREX t2STLEX FMSTAT",
        .registers = "R0 R1 R2 R3 R4 R5 R6 R12 SP LR PC CPSR ITSTATE",
        .features = "thumb-mode thumb2 v8m mclass lob mve reserve-r9 long-calls harden-sls-retbr",
        .passes = "machine-outliner arm-cp-islands"};
  }
  [[nodiscard]] bool takes(const llvm::Triple& /*triple*/, const Target& target) const override {
    return has_feature(target, "thumb-mode") && has_feature(target, "thumb2");
  }
  /// It gives the constants their places among the code.
  [[nodiscard]] llvm::StringRef fixing_pass() const override { return "arm-cp-islands"; }

  [[nodiscard]] int bytes(const Instruction& instruction, const Sizes& sizes) const override {
    return sizes.reckoned(instruction);
  }
  [[nodiscard]] bool shrinks(const Instruction& call) const override {
    return name_of(call) == "tTAILJMPdND" && is_packed(callee_of(call)) &&
           is_packed(&call.getMF()->getFunction());
  }

  [[nodiscard]] BranchRange jump_range() const override { return {2040, 2040, 2, 4}; }
  [[nodiscard]] BranchRange branch_range(
      const Block& block, llvm::ArrayRef<llvm::MachineOperand> condition) const override {
    constexpr int64_t kNotEqual = 1;
    const auto branch = block.getFirstTerminator();
    const bool may_be_cbz = has_cbz() && branch != block.begin() &&
                            condition[0].getImm() <= kNotEqual &&
                            compares_with_zero(*llvm::prev_nodbg(branch, block.begin()));
    return {248, 252, 2, 4, may_be_cbz ? kCbzRange : 0};
  }
  [[nodiscard]] int byte_table_range() const override { return 500; }
  [[nodiscard]] int bytes_unless_last(const Block& /*block*/) const override { return 0; }
  /// The loop instructions branch one way only.
  [[nodiscard]] bool pins_blocks(const Instruction& terminator) const override {
    return name_of(terminator).contains("Loop");
  }

  [[nodiscard]] GeneralRegisters general_registers() const override {
    return {.class_name = "GPR",
            .short_ones = 0xFF,
            .hints = {{{0, 4, 3}, {1, 5, 2}, {2, 6, 1}}},
            .dear_to_save = 0xF00,
            .dear_bytes = 4,
            .flags = "CPSR"};
  }
  [[nodiscard]] std::optional<ShortForm> short_form(const Instruction& instruction) const override {
    if (instruction.isCopy()) return form_of_copy(instruction, 2);
    auto operands = short_forms().operands_of(instruction);
    if (!operands) return std::nullopt;
    const llvm::StringRef name = name_of(instruction);
    // Short forms reach further from sp and pc, with whole words.
    if (operands->has_slot) {
      const bool words = name.contains("LDRi") || name.contains("STRi") || name.contains("pc") ||
                         name == "t2ADDri";
      return words ? std::optional(operands->form) : std::nullopt;
    }
    if (name.ends_with("s") && instruction.getOperand(3).isImm())
      operands->constant = instruction.getOperand(3).getImm();
    return short_forms().form_of(name, *operands);
  }
  [[nodiscard]] llvm::StringRef stack_pointer() const override { return "SP"; }
  [[nodiscard]] std::vector<ScratchRegister> scratch_registers() const override {
    return {{kLink, "LR"}, {kTemporary, "R12"}};
  }
  [[nodiscard]] std::vector<llvm::StringRef> prologue_scratch(
      const llvm::MachineFunction& /*function*/) const override {
    return {};
  }
  void widen_reserved(llvm::ArrayRef<llvm::StringRef> /*features*/,
                      RegisterNames& /*reserved*/) const override {}
  [[nodiscard]] std::string features_to_spare(const llvm::Function& /*function*/,
                                              const RegisterNames& reserved) const override {
    return reserving(reserved);
  }

  [[nodiscard]] ArgumentRegisters argument_registers() const override {
    return {"R0", "R1", "R2", "R3", "R4", "R5", "R6"};
  }
  [[nodiscard]] bool passes_result_apart() const override { return false; }
  [[nodiscard]] unsigned spare_places(const llvm::Function& function,
                                      const Target& target) const override {
    if (features_of(function).contains("+long-calls")) return 0;
    // With NEON, a prologue may use r4 and r6 to align the vector registers that it spills.
    return has_feature(target, "mclass") ? kAllPlaces : kAllPlaces & ~(kPlaceA | kPlaceC);
  }
  /// It takes r4, and only NEON needs that.
  [[nodiscard]] bool realigns_needlessly(const Target& target) const override {
    return has_feature(target, "mclass");
  }
  /// Its table has one rule for the whole function.
  [[nodiscard]] bool unwinds_late_prologue() const override { return true; }
  [[nodiscard]] bool unwinds_anywhere(const llvm::Function& function) const override {
    return function.hasUWTable();
  }
  [[nodiscard]] bool prologue_keeps_link(const llvm::Function& /*function*/) const override {
    return true;
  }
  [[nodiscard]] bool calls_push() const override { return false; }
  [[nodiscard]] bool restores_link(const Instruction& exit) const override {
    return name_of(exit) == "tPOP_RET" || name_of(exit) == "t2LDMIA_RET";
  }
  [[nodiscard]] bool is_frame_helper(llvm::StringRef /*symbol*/) const override { return false; }
  [[nodiscard]] llvm::StringRef tail_call_for(const Instruction& call) const override {
    return llvm::StringSwitch<llvm::StringRef>(name_of(call))
        .Case("tBL", "tTAILJMPdND")
        .Case("tBLXr", "tTAILJMPr")
        .Default("");
  }

  [[nodiscard]] AtomicOpcodes atomic_opcodes() const override {
    return {{"t2LDREX", "t2LDAEX"}, {"t2STREX", "t2STLEX"}};
  }
  /// Loop and vector instructions come in blocks.
  [[nodiscard]] bool can_outline(llvm::MachineFunction& function) const override {
    const Target& target = function.getSubtarget();
    return !has_feature(target, "lob") && !has_feature(target, "mve");
  }
  /// A later pass rewrites a comparison with zero, and the code before a jump table.
  [[nodiscard]] bool is_tied_to_place(const Instruction& instruction) const override {
    const llvm::MachineFunction& function = *instruction.getMF();
    const llvm::Function* callee = callee_of(instruction);
    const llvm::MCRegister condition = register_named(function, "ITSTATE");
    return function.getSubtarget().getInstrInfo()->isPredicated(instruction) ||
           instruction.readsRegister(register_named(function, "PC"), nullptr) ||
           instruction.readsRegister(condition, nullptr) ||
           instruction.definesRegister(condition, nullptr) ||
           instruction.getFlag(Instruction::FrameSetup) ||
           (has_cbz() && compares_with_zero(instruction)) ||
           (callee != nullptr && callee->hasExternalWeakLinkage()) ||
           llvm::any_of(instruction.getParent()->terminators(), [](const Instruction& one) {
             return one.isIndirectBranch() && !one.isReturn();
           });
  }
  [[nodiscard]] bool has_hidden_state(const Instruction& instruction) const override {
    return name_of(instruction).starts_with("F");
  }
  [[nodiscard]] std::optional<Idiom> idiom_at(Instruction& /*first*/,
                                              const Sizes& /*sizes*/) const override {
    return std::nullopt;
  }
  [[nodiscard]] bool loads_literal(const Instruction& /*instruction*/) const override {
    return false;
  }

  [[nodiscard]] bool pools_stubs() const override { return false; }
  [[nodiscard]] std::vector<Route> routes(const llvm::MachineFunction& function) const override {
    // The linker may reach a stub through code of its own, which overwrites r12.
    const int entry = function.getFunction().hasUWTable() ? kUnwindEntry : 0;
    const int near = function.getFunction().hasFnAttribute(kOrderFunctions) ? 2 : 4;
    return {{StubKind::kCall, kLink | kTemporary, kLink, 4, 4, 2 + entry},
            {StubKind::kThunk, kLink | kTemporary, kLink, 4, 4, entry},
            {StubKind::kJump, kTemporary, 0, near, 4, entry}};
  }
  llvm::MachineInstrBuilder add_way_in(StubKind kind, llvm::MachineOperand stub, const Spot& spot,
                                       llvm::ArrayRef<const Instruction*> replaced) const override {
    const llvm::MachineInstrBuilder made = kind == StubKind::kJump
                                               ? always(spot.add("tTAILJMPdND").add(stub))
                                               : always(spot.add("tBL")).add(stub);
    declare_effects(made, replaced);
    return made;
  }
  void add_way_back(StubKind /*kind*/, const Spot& spot) const override {
    always(spot.add("tBX_RET"));
  }
  /// A call has its condition first, a direct jump has it last, and an indirect one has none.
  void add_as_tail_call(const Instruction& call, const Spot& spot) const override {
    const llvm::MachineInstrBuilder made = spot.add(tail_call_for(call));
    copy_operands(call, made, 2);
    if (name_of(call) == "tBL") always(made);
  }
  void add_idiom(const Instruction& /*first*/, const Instruction& /*result*/,
                 const Spot& /*spot*/) const override {
    llvm::report_fatal_error("Thumb has no idioms");
  }
  /// A push and a pop are shorter than a call.
  void share_frames(const Functions& /*functions*/, StubPool& /*stubs*/) const override {}
  [[nodiscard]] std::optional<Packing> packing() const override {
    return Packing{.admits = [](const llvm::Triple& triple) { return triple.isThumb(); },
                   .literal = "CONSTPOOL_ENTRY",
                   .aligned_tables = {"JUMPTABLE_ADDRS", "JUMPTABLE_INSTS"},
                   .short_jump = "tB",
                   .literal_loads = {"tLDRpci", "t2LDRpci", "VLDRS"},
                   .literal_reach = 1020};
  }
};

/// ARMv8-M Baseline. It has Thumb-1, `cbz`, and the wide jump.
class Baseline : public Thumb {
 protected:
  [[nodiscard]] bool takes(const llvm::Triple& /*triple*/, const Target& target) const override {
    return has_feature(target, "thumb-mode") && has_feature(target, "mclass") &&
           !has_feature(target, "thumb2") && has_feature(target, "v8m") == has_cbz();
  }
  /// A jump through a short table is four instructions, which may need padding.
  [[nodiscard]] int bytes(const Instruction& instruction, const Sizes& sizes) const override {
    const llvm::StringRef name = name_of(instruction);
    return name == "tTBB_JT" || name == "tTBH_JT" ? 10 : sizes.reckoned(instruction);
  }
  /// No instruction has a longer form for other registers.
  [[nodiscard]] std::optional<ShortForm> short_form(const Instruction& instruction) const override {
    return instruction.isCopy() ? std::optional(form_of_copy(instruction, 2)) : std::nullopt;
  }
  /// A veneer for execute-only code builds its address with `movs` and `adds`.
  [[nodiscard]] std::vector<ScratchRegister> scratch_registers() const override {
    return {{kLink, "LR"}, {kTemporary, "R12"}, {kFlags, "CPSR"}};
  }
  /// A prologue loads the size of a frame of more than 1,524 bytes into a register that it has
  /// saved. With 510 bytes of arguments for one call, r6 points to the frame. Both limits here
  /// leave room for spills and padding.
  [[nodiscard]] unsigned spare_places(const llvm::Function& function,
                                      const Target& target) const override {
    constexpr uint64_t kLargeFrame = 1000;
    constexpr uint64_t kLargeCall = 400;
    uint64_t variables = 0;
    uint64_t arguments = 0;
    for (const llvm::Instruction& one : llvm::instructions(function)) {
      if (const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&one)) {
        const auto size = variable->getAllocationSize(function.getDataLayout());
        variables += size ? size->getKnownMinValue() : kLargeFrame;
      } else if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&one)) {
        arguments = std::max(arguments, argument_bytes(*call));
      }
    }
    unsigned places = Thumb::spare_places(function, target);
    if (variables + arguments >= kLargeFrame) places &= ~(kPlaceA | kPlaceB | kPlaceC);
    if (arguments >= kLargeCall) places &= ~kPlaceC;
    return places;
  }
  [[nodiscard]] bool loads_literal(const Instruction& instruction) const override {
    return name_of(instruction) == "tLDRpci";
  }
  [[nodiscard]] std::vector<Route> routes(const llvm::MachineFunction& function) const override {
    std::vector<Route> all = Thumb::routes(function);
    for (Route& route : all) route.overwrites |= kFlags;
    return all;
  }
};

/// ARMv6-M. Its only jump reaches 2 KB, so one that may have further to go is a `bl`.
class V6M final : public Baseline {
  [[nodiscard]] bool has_cbz() const override { return false; }
  [[nodiscard]] bool shrinks(const Instruction& call) const override {
    return (name_of(call) == "tTAILJMPdND" || name_of(call) == "tBfar") &&
           is_packed(callee_of(call)) && is_packed(&call.getMF()->getFunction());
  }
  [[nodiscard]] std::vector<Route> routes(const llvm::MachineFunction& function) const override {
    std::vector<Route> all = Baseline::routes(function);
    for (Route& route : all) route.overwrites |= kLink;
    return all;
  }
  llvm::MachineInstrBuilder add_way_in(StubKind kind, llvm::MachineOperand stub, const Spot& spot,
                                       llvm::ArrayRef<const Instruction*> replaced) const override {
    if (kind != StubKind::kJump) return Baseline::add_way_in(kind, stub, spot, replaced);
    const llvm::MachineInstrBuilder made = always(spot.add("tBfar").add(stub));
    declare_effects(made, replaced);
    return made;
  }
  [[nodiscard]] std::optional<Packing> packing() const override {
    std::optional<Packing> packing = Baseline::packing();
    packing->near_only = "tTAILJMPdND";
    return packing;
  }
};

}  // namespace

const Architecture& thumb() {
  static const Thumb one;
  return one;
}

const Architecture& thumb_v6m() {
  static const V6M one;
  return one;
}

const Architecture& thumb_v8m_baseline() {
  static const Baseline one;
  return one;
}

}  // namespace optswarm::machine
