// RISC-V with its two-byte instructions.

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>

#include "machine/arch/architecture.h"

namespace optswarm::machine {
namespace {

/// A direct call, once the linker has shortened it.
constexpr int kCall = 4;
/// A stub's own entry in an unwind table and its index.
constexpr int kUnwindEntry = 28;

/// s0 to s11.
constexpr std::array kSaved{"x8",  "x9",  "x18", "x19", "x20", "x21",
                            "x22", "x23", "x24", "x25", "x26", "x27"};
/// Calls and frames cannot do without these.
constexpr std::array kIndispensable{"x1",  "x2",  "x8",  "x10", "x11", "x12",
                                    "x13", "x14", "x15", "x16", "x17"};

bool is_32_bit(const llvm::MachineFunction& function) {
  return function.getTarget().getTargetTriple().isArch32Bit();
}

bool is_equality_branch(const llvm::MachineInstr& instruction) {
  return name_of(instruction) == "BEQ" || name_of(instruction) == "BNE";
}

bool lists(const llvm::Function& function, llvm::StringRef feature) {
  return llvm::is_contained(llvm::split(features_of(function), ','), feature);
}

/// `__riscv_save_N` overwrites t0 and t1. `__riscv_restore_N` reloads a whole group of saved
/// registers, though s11 only if it is asked to, and returns through the ordinary stack's copy of
/// ra. Releases of libgcc disagree about the size of RV32E's frames.
bool suits_save_restore(const llvm::Function& function, const RegisterNames& reserved) {
  const auto is_reserved = [&](const char* name) { return reserved.contains(name); };
  return !is_reserved("x5") && !is_reserved("x6") &&
         llvm::none_of(llvm::drop_end(kSaved), is_reserved) && !lists(function, "+e") &&
         !function.hasFnAttribute(llvm::Attribute::ShadowCallStack) &&
         !function.hasFnAttribute("hw-shadow-stack") &&
         !function.hasFnAttribute("zero-call-used-regs");
}

/// The flag of an operand that is called.
unsigned call_flag(const llvm::MachineFunction& function) {
  for (const auto& [flag, name] :
       function.getSubtarget().getInstrInfo()->getSerializableDirectMachineOperandTargetFlags()) {
    if (llvm::StringRef(name) == "riscv-call") return flag;
  }
  function.getFunction().getContext().emitError("this LLVM has no operand flag \"riscv-call\"");
  return 0;
}

const ShortFormTable& short_forms() {
  using enum ShortForm::Needs;
  static const ShortFormTable table{
      {"LW SW", kShort, 0, 124, 4},
      {"LD SD", kShort, 0, 248, 8},
      {"ADDI ADDIW", kSame, -32, 31},
      {"ANDI", kBoth, -32, 31},
      {"ADD SLLI", kSame},
      {"SRLI SRAI SUB AND OR XOR ADDW SUBW", kBoth},
  };
  return table;
}

/// What Zcb adds. Its `zext.b` is an `andi`, and its `not` a `xori`.
const ShortFormTable& short_forms_of_zcb() {
  using enum ShortForm::Needs;
  static const ShortFormTable table{
      {"LBU SB", kShort, 0, 3},
      {"LHU LH SH", kShort, 0, 2, 2},
      {"ANDI", kBoth, 255, 255},
      {"XORI", kBoth, -1, -1},
      {"MUL SEXT_B SEXT_H ZEXT_H_RV32 ZEXT_H_RV64", kBoth},
  };
  return table;
}

std::optional<ShortForm> form_in(const ShortFormTable& table, const llvm::MachineInstr& instruction,
                                 llvm::Register zero) {
  const auto operands = table.operands_of(instruction);
  if (!operands || llvm::is_contained(operands->form.registers, zero)) return std::nullopt;
  if (!operands->has_slot) return table.form_of(name_of(instruction), *operands);
  // Short loads and stores from sp take any register, but the sum with sp needs a short one.
  return name_of(instruction) == "ADDI" ? std::optional(operands->form) : std::nullopt;
}

class RiscV final : public Architecture {
  [[nodiscard]] Names names() const override {
    return {.opcodes =
                "PseudoCALL PseudoCALLReg PseudoCALLIndirect PseudoTAIL PseudoTAILIndirect "
                "PseudoRET JALR AUIPC ADDI ANDI BEQ BNE LR_W LR_D SC_W SC_D FADD_S XORI CM_POPRET",
            .registers = "X0 X1 X2 X5 X6 X7 X8 X9 X10 X11 X12 X13 X18",
            .features =
                "c zca zcb zcmp e zve32x relax save-restore reserve-x5 reserve-x18 "
                "experimental-zicfilp|zicfilp experimental-zicfiss|zicfiss",
            .passes = "machine-outliner"};
  }
  [[nodiscard]] bool takes(const llvm::Triple& /*triple*/, const Target& target) const override {
    return has_feature(target, "c") || has_feature(target, "zca");
  }
  [[nodiscard]] llvm::StringRef fixing_pass() const override { return ""; }

  [[nodiscard]] int bytes(const Instruction& instruction, const Sizes& sizes) const override {
    const llvm::StringRef name = name_of(instruction);
    if (name == "PseudoCALL" || name == "PseudoTAIL" || name == "PseudoCALLReg") return kCall;
    return instruction.isCall() || name == "PseudoRET" ? 2 : sizes.reckoned(instruction);
  }
  [[nodiscard]] bool shrinks(const Instruction& call) const override {
    return name_of(call) == "PseudoTAIL" ||
           (name_of(call) == "PseudoCALL" && is_32_bit(*call.getMF()));
  }

  [[nodiscard]] BranchRange jump_range() const override { return {2040, 2040, 2, 4}; }
  /// Calls are longer until the linker has shortened them, and the assembler has chosen by then.
  [[nodiscard]] BranchRange branch_range(
      const Block& block, llvm::ArrayRef<llvm::MachineOperand> /*condition*/) const override {
    const Instruction& branch = *block.getFirstTerminator();
    const auto number = [&](int operand) {
      return block.getParent()->getSubtarget().getRegisterInfo()->getEncodingValue(
          branch.getOperand(operand).getReg());
    };
    const bool may_be_beqz = is_equality_branch(branch) && number(0) / 8 == 1 && number(1) == 0;
    return may_be_beqz ? BranchRange{200, 200, 2, 4} : BranchRange{3200, 3200, 4, 8};
  }
  [[nodiscard]] int byte_table_range() const override { return 0; }
  [[nodiscard]] int bytes_unless_last(const Block& /*block*/) const override { return 0; }
  [[nodiscard]] bool pins_blocks(const Instruction& /*terminator*/) const override { return false; }

  [[nodiscard]] GeneralRegisters general_registers() const override {
    return {.class_name = "GPR",
            .short_ones = 0xFF00,
            .hints = {{{10, 8, 3}, {11, 9, 2}, {12, 18, 1}}}};
  }
  [[nodiscard]] std::optional<ShortForm> short_form(const Instruction& instruction) const override {
    if (instruction.isCopy()) return form_of_copy(instruction, 2);
    const llvm::Register zero = register_named(*instruction.getMF(), "X0");
    if (is_equality_branch(instruction) && instruction.getOperand(1).getReg() == zero)
      return ShortForm{.registers = {instruction.getOperand(0).getReg()}};
    const std::optional<ShortForm> form = form_in(short_forms(), instruction, zero);
    return form || !has_feature(instruction.getMF()->getSubtarget(), "zcb")
               ? form
               : form_in(short_forms_of_zcb(), instruction, zero);
  }
  [[nodiscard]] llvm::StringRef stack_pointer() const override { return "X2"; }
  [[nodiscard]] std::vector<ScratchRegister> scratch_registers() const override {
    return {{kLink, "X1"}, {kOtherLink, "X5"}, {kTemporary, "X6"}};
  }
  [[nodiscard]] std::vector<llvm::StringRef> prologue_scratch(
      const llvm::MachineFunction& function) const override {
    if (function.getFunction().hasFnAttribute("probe-stack")) return {"X5", "X6", "X7"};
    if (has_feature(function.getSubtarget(), "save-restore")) return {"X5", "X6"};
    return {};
  }
  /// Zcmp's `cm.pop` reloads all from s0 to the last one in use, and no such range ends with s10.
  void widen_reserved(llvm::ArrayRef<llvm::StringRef> features,
                      RegisterNames& reserved) const override {
    const bool pops_ranges = llvm::any_of(features, [](llvm::StringRef feature) {
      return feature == "+zcmp" || feature == "+xqccmp" || feature == "+experimental-xqccmp";
    });
    const auto* first =
        llvm::find_if(kSaved, [&](const char* one) { return reserved.contains(one); });
    if (pops_ranges && first != kSaved.end())
      reserved.insert(std::min(first, kSaved.end() - 2), kSaved.end());
  }
  [[nodiscard]] std::string features_to_spare(const llvm::Function& function,
                                              const RegisterNames& reserved) const override {
    RegisterNames spared = reserved;
    for (const char* name : kIndispensable) spared.erase(name);
    const bool unfit = lists(function, "+save-restore") && !suits_save_restore(function, reserved);
    return reserving(spared) + (unfit ? ",-save-restore" : "");
  }

  [[nodiscard]] ArgumentRegisters argument_registers() const override {
    return {"X10", "X11", "X12", "X13", "X8", "X9", "X18"};
  }
  [[nodiscard]] bool passes_result_apart() const override { return false; }
  [[nodiscard]] unsigned spare_places(const llvm::Function& function,
                                      const Target& target) const override {
    unsigned places = kAllPlaces;
    const llvm::StringRef pointer = function.getFnAttribute("frame-pointer").getValueAsString();
    if (!pointer.empty() && pointer != "none") places &= ~kPlaceA;
    if (has_feature(target, "zve32x")) places &= ~(kPlaceA | kPlaceB);
    if (has_feature(target, "e")) places &= ~kPlaceC;
    return places;
  }
  /// It takes s0, and only vectors need that.
  [[nodiscard]] bool realigns_needlessly(const Target& target) const override {
    return !has_feature(target, "zve32x");
  }
  /// A block without a frame that follows one with it gets the latter's rules.
  [[nodiscard]] bool unwinds_late_prologue() const override { return false; }
  [[nodiscard]] bool unwinds_anywhere(const llvm::Function& function) const override {
    return function.hasUWTable();
  }
  [[nodiscard]] bool prologue_keeps_link(const llvm::Function& /*function*/) const override {
    return true;
  }
  [[nodiscard]] bool calls_push() const override { return false; }
  [[nodiscard]] bool restores_link(const Instruction& exit) const override {
    if (name_of(exit).contains("CM_POPRET")) return true;
    return exit.getNumOperands() > 0 && exit.getOperand(0).isSymbol() &&
           llvm::StringRef(exit.getOperand(0).getSymbolName()).starts_with("__riscv_restore_");
  }
  [[nodiscard]] bool is_frame_helper(llvm::StringRef symbol) const override {
    return symbol.starts_with("__riscv_save_") || symbol.starts_with("__riscv_restore_");
  }
  [[nodiscard]] llvm::StringRef tail_call_for(const Instruction& call) const override {
    return llvm::StringSwitch<llvm::StringRef>(name_of(call))
        .Case("PseudoCALL", "PseudoTAIL")
        .Case("PseudoCALLIndirect", "PseudoTAILIndirect")
        .Default("");
  }

  [[nodiscard]] AtomicOpcodes atomic_opcodes() const override {
    return {{"LR_W", "LR_D"}, {"SC_W", "SC_D"}};
  }
  /// Zicfilp's tail calls overwrite t2.
  [[nodiscard]] bool can_outline(llvm::MachineFunction& function) const override {
    const auto has = [&](const char* name) { return has_feature(function.getSubtarget(), name); };
    return has("relax") && llvm::none_of(std::array{"experimental-zicfilp", "experimental-zicfiss",
                                                    "zicfilp", "zicfiss"},
                                         has);
  }
  [[nodiscard]] bool is_tied_to_place(const Instruction& instruction) const override {
    return name_of(instruction) == "AUIPC";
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
    const int near = is_32_bit(function) ? 2 : kCall;
    const int entry = function.getFunction().hasUWTable() ? kUnwindEntry : 0;
    return {{StubKind::kCall, kLink, kLink, near, kCall, 2 + entry},
            {StubKind::kOtherCall, kOtherLink, kOtherLink, kCall, kCall, 2 + entry},
            {StubKind::kThunk, kLink, kLink, near, kCall, entry},
            {StubKind::kJump, kTemporary, 0, 2, kCall, entry}};
  }
  llvm::MachineInstrBuilder add_way_in(
      StubKind kind, llvm::MachineOperand stub, const Spot& spot,
      llvm::ArrayRef<const Instruction*> /*replaced*/) const override {
    const llvm::MachineFunction& function = *spot.block.getParent();
    stub.setTargetFlags(call_flag(function));
    if (kind == StubKind::kOtherCall)
      return spot.add("PseudoCALLReg").addDef(register_named(function, "X5")).add(stub);
    return spot.add(kind == StubKind::kJump ? "PseudoTAIL" : "PseudoCALL").add(stub);
  }
  void add_way_back(StubKind kind, const Spot& spot) const override {
    const llvm::MachineFunction& function = *spot.block.getParent();
    const llvm::MachineInstrBuilder made = spot.add(kind == StubKind::kCall ? "PseudoRET" : "JALR");
    if (kind == StubKind::kOtherCall)
      made.addDef(register_named(function, "X0")).addReg(register_named(function, "X5")).addImm(0);
  }
  void add_as_tail_call(const Instruction& call, const Spot& spot) const override {
    copy_operands(call, spot.add(tail_call_for(call)));
  }
  void add_idiom(const Instruction& /*first*/, const Instruction& /*result*/,
                 const Spot& /*spot*/) const override {
    llvm::report_fatal_error("RISC-V has no idioms");
  }
  /// libgcc has shared prologues, which the feature save-restore calls.
  void share_frames(const Functions& /*functions*/, StubPool& /*stubs*/) const override {}
  /// The linker shortens jumps by itself.
  [[nodiscard]] std::optional<Packing> packing() const override { return std::nullopt; }
};

}  // namespace

const Architecture& riscv() {
  static const RiscV one;
  return one;
}

}  // namespace optswarm::machine
