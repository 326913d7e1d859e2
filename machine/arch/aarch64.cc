// AArch64. Every instruction takes four bytes, so only fewer of them are shorter.

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

#include "machine/arch/architecture.h"

namespace optswarm::machine {
namespace {

constexpr int kInstruction = 4;
/// A margin under the reach of `b.cond` and `cbz`, and of `tbz`.
constexpr int kBranchRange = 1'000'000;
constexpr int kBitTestRange = 32'000;

/// LLVM makes no call in a function that reserves any of these.
constexpr std::array kIndispensable{"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"};

/// Whether an operand names an entry of the global offset table.
bool uses_offset_table(const llvm::MachineInstr& instruction) {
  const llvm::TargetInstrInfo& info = *instruction.getMF()->getSubtarget().getInstrInfo();
  for (const auto& [flag, name] : info.getSerializableBitmaskMachineOperandTargetFlags()) {
    if (llvm::StringRef(name) != "aarch64-got") continue;
    return llvm::any_of(instruction.explicit_operands(), [flag = flag](const auto& operand) {
      return (operand.getTargetFlags() & flag) != 0;
    });
  }
  return true;
}

bool adds_product(const llvm::MachineInstr& instruction) {
  return name_of(instruction).contains("MADD") || name_of(instruction).contains("MSUB");
}

class AArch64 final : public Architecture {
  [[nodiscard]] Names names() const override {
    return {.opcodes =
                "BL BLR RET TCRETURNdi TCRETURNriALL ADR TBZW TBNZW CBZW CBNZW LDXRX LDAXRX LDXPX "
                "LDAXPX STXRX STLXRX STXPX STLXPX MOVPRFX_ZZ MADDXrrr MSUBXrrr",
            .registers = "X0 X1 X2 X3 X16 X17 X19 X20 X21 SP LR NZCV",
            .features = "reserve-x18 fix-cortex-a53-835769 harden-sls-retbr",
            .passes = "machine-outliner"};
  }
  [[nodiscard]] bool takes(const llvm::Triple& triple, const Target& /*target*/) const override {
    return triple.getEnvironment() != llvm::Triple::GNUILP32;
  }
  /// Branches and jump tables get their forms earlier, but stubs only bring their ends nearer.
  [[nodiscard]] llvm::StringRef fixing_pass() const override { return ""; }

  [[nodiscard]] int bytes(const Instruction& instruction, const Sizes& sizes) const override {
    return sizes.reckoned(instruction);
  }
  [[nodiscard]] bool shrinks(const Instruction& /*call*/) const override { return false; }

  [[nodiscard]] BranchRange jump_range() const override {
    return {kBranchRange, kBranchRange, kInstruction, kInstruction};
  }
  [[nodiscard]] BranchRange branch_range(
      const Block& block, llvm::ArrayRef<llvm::MachineOperand> /*condition*/) const override {
    const int range =
        name_of(*block.getFirstTerminator()).starts_with("TB") ? kBitTestRange : kBranchRange;
    return {range, range, kInstruction, 2 * kInstruction};
  }
  [[nodiscard]] int byte_table_range() const override { return 0; }
  [[nodiscard]] int bytes_unless_last(const Block& /*block*/) const override { return 0; }
  /// A branch that compares two values reaches only 1 KB.
  [[nodiscard]] bool pins_blocks(const Instruction& terminator) const override {
    const llvm::StringRef name = name_of(terminator);
    return name.starts_with("CB") && !name.starts_with("CBZ") && !name.starts_with("CBNZ");
  }

  [[nodiscard]] GeneralRegisters general_registers() const override {
    return {.class_name = "GPR64",
            .short_ones = UINT32_MAX,
            .hints = {{{0, 19, 6}, {1, 20, 4}, {2, 21, 2}}},
            .flags = "NZCV"};
  }
  [[nodiscard]] std::optional<ShortForm> short_form(const Instruction& instruction) const override {
    if (!instruction.isCopy()) return std::nullopt;
    return form_of_copy(instruction, kInstruction);
  }
  [[nodiscard]] llvm::StringRef stack_pointer() const override { return "SP"; }
  /// The procedure call standard lets a veneer overwrite all three of the latter.
  [[nodiscard]] std::vector<ScratchRegister> scratch_registers() const override {
    return {{kLink, "LR"}, {kTemporary, "X16"}, {kOtherTemporary, "X17"}, {kFlags, "NZCV"}};
  }
  /// LLVM looks for a free one.
  [[nodiscard]] std::vector<llvm::StringRef> prologue_scratch(
      const llvm::MachineFunction& /*function*/) const override {
    return {};
  }
  void widen_reserved(llvm::ArrayRef<llvm::StringRef> /*features*/,
                      RegisterNames& /*reserved*/) const override {}
  [[nodiscard]] std::string features_to_spare(const llvm::Function& /*function*/,
                                              const RegisterNames& reserved) const override {
    RegisterNames spared = reserved;
    for (const char* name : kIndispensable) spared.erase(name);
    return reserving(spared);
  }

  [[nodiscard]] ArgumentRegisters argument_registers() const override {
    return {"X0", "X1", "X2", "X3", "X19", "X20", "X21"};
  }
  [[nodiscard]] bool passes_result_apart() const override { return true; }
  /// Two make a frame grow by 16 bytes at most, which is all that a recursion may.
  [[nodiscard]] unsigned spare_places(const llvm::Function& /*function*/,
                                      const Target& /*target*/) const override {
    return kAllPlaces & ~kPlaceC;
  }
  [[nodiscard]] bool realigns_needlessly(const Target& /*target*/) const override { return false; }
  /// With `minsize`, a block gets the rules of the one before it, whichever frame it has.
  [[nodiscard]] bool unwinds_late_prologue() const override { return false; }
  /// With `minsize`, it describes the frame once that is whole, and never its undoing. LLVM's own
  /// outliner counts on that too.
  [[nodiscard]] bool unwinds_anywhere(const llvm::Function& function) const override {
    return function.hasUWTable() && !function.hasMinSize();
  }
  [[nodiscard]] bool prologue_keeps_link(const llvm::Function& function) const override {
    return unwinds_anywhere(function);
  }
  [[nodiscard]] bool calls_push() const override { return false; }
  [[nodiscard]] bool restores_link(const Instruction& /*exit*/) const override { return false; }
  [[nodiscard]] bool is_frame_helper(llvm::StringRef /*symbol*/) const override { return false; }
  [[nodiscard]] llvm::StringRef tail_call_for(const Instruction& call) const override {
    return llvm::StringSwitch<llvm::StringRef>(name_of(call))
        .Case("BL", "TCRETURNdi")
        .Case("BLR", "TCRETURNriALL")
        .Default("");
  }

  [[nodiscard]] AtomicOpcodes atomic_opcodes() const override {
    return {{"LDXR", "LDAXR", "LDXP", "LDAXP"}, {"STXR", "STLXR", "STXP", "STLXP"}};
  }
  /// A `movprfx` is a part of the instruction after it. Under BTI, a stub's `br` may not land where
  /// the `blr` that it stands for may, even in a function that is exempt.
  [[nodiscard]] bool can_outline(llvm::MachineFunction& function) const override {
    const auto* guarded = llvm::mdconst::extract_or_null<llvm::ConstantInt>(
        function.getFunction().getParent()->getModuleFlag("branch-target-enforcement"));
    return (guarded == nullptr || guarded->isZero()) &&
           llvm::none_of(function, [](const Block& block) {
             return llvm::any_of(block.instrs(), [](const Instruction& one) {
               return name_of(one).starts_with("MOVPRFX");
             });
           });
  }
  /// The linker rewrites the two halves of a load from the offset table together. It makes nothing
  /// of a call of a weak symbol that is missing, and a jump there would run on.
  [[nodiscard]] bool is_tied_to_place(const Instruction& instruction) const override {
    const llvm::Function* callee = callee_of(instruction);
    return (name_of(instruction).starts_with("ADR") && !instruction.getOperand(1).isGlobal()) ||
           uses_offset_table(instruction) ||
           (callee != nullptr && callee->hasExternalWeakLinkage());
  }
  /// On an early Cortex-A53, a sum with a product may not come to follow a load or a store. So it
  /// stays, and so does what comes before it, which may be the end of a block.
  [[nodiscard]] bool has_hidden_state(const Instruction& instruction) const override {
    const Instruction* next = instruction.getNextNode();
    while (next != nullptr && next->isMetaInstruction()) next = next->getNextNode();
    return (next == nullptr || adds_product(*next) || adds_product(instruction)) &&
           has_feature(instruction.getMF()->getSubtarget(), "fix-cortex-a53-835769");
  }
  [[nodiscard]] bool loads_literal(const Instruction& /*instruction*/) const override {
    return false;
  }
  [[nodiscard]] std::optional<Idiom> idiom_at(Instruction& /*first*/,
                                              const Sizes& /*sizes*/) const override {
    return std::nullopt;
  }

  [[nodiscard]] bool pools_stubs() const override { return true; }
  [[nodiscard]] std::vector<Route> routes(
      const llvm::MachineFunction& /*function*/) const override {
    return {{StubKind::kCall, kLink | kVeneers, kLink, kInstruction, kInstruction, kInstruction},
            {StubKind::kThunk, kLink | kVeneers, kLink, kInstruction, kInstruction, 0},
            {StubKind::kJump, kVeneers, 0, kInstruction, kInstruction, 0}};
  }
  llvm::MachineInstrBuilder add_way_in(StubKind kind, llvm::MachineOperand stub, const Spot& spot,
                                       llvm::ArrayRef<const Instruction*> replaced) const override {
    if (kind == StubKind::kJump) return spot.add("TCRETURNdi").add(stub).addImm(0);
    const llvm::MachineInstrBuilder made = spot.add("BL").add(stub);
    // Flags that the stub sets would otherwise seem to be live before it.
    const llvm::MCRegister flags = register_named(*spot.block.getParent(), "NZCV");
    if (llvm::any_of(replaced, [&](auto* one) { return one->definesRegister(flags, nullptr); }))
      made.addReg(flags, llvm::RegState::ImplicitDefine);
    return made;
  }
  void add_way_back(StubKind /*kind*/, const Spot& spot) const override {
    spot.add("RET").addReg(register_named(*spot.block.getParent(), "LR"), llvm::RegState::Undef);
  }
  void add_as_tail_call(const Instruction& call, const Spot& spot) const override {
    const llvm::MachineInstrBuilder made = spot.add(tail_call_for(call));
    copy_operands(call, made);
    made.addImm(0);
  }
  void add_idiom(const Instruction& /*first*/, const Instruction& /*result*/,
                 const Spot& /*spot*/) const override {
    llvm::report_fatal_error("AArch64 has no idioms");
  }
  /// Once the return address is saved, the rest of a prologue is like any other code.
  void share_frames(const Functions& /*functions*/, StubPool& /*stubs*/) const override {}
  [[nodiscard]] std::optional<Packing> packing() const override { return std::nullopt; }
};

}  // namespace

const Architecture& aarch64() {
  static const AArch64 one;
  return one;
}

}  // namespace optswarm::machine
