#include "compiler/inspect/disassembler.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include <array>

#include "system/error.h"

namespace optswarm::inspect {

struct Disassembler::Parts {
  Parts(const std::string& name, const std::string& features, const InstructionSet& reader)
      : triple(name + "-unknown-elf"), set(reader) {
    [[maybe_unused]] static const bool once = [] {
      llvm::InitializeAllTargetInfos();
      llvm::InitializeAllTargetMCs();
      llvm::InitializeAllDisassemblers();
      return true;
    }();
#if LLVM_VERSION_MAJOR >= 22
    const llvm::Triple& spelled = triple;
#else
    const std::string& spelled = triple.str();
#endif
    std::string complaint;
    const llvm::Target* target = llvm::TargetRegistry::lookupTarget(spelled, complaint);
    if (target == nullptr) refuse("LLVM cannot read code for {}: {}", name, complaint);
    registers.reset(target->createMCRegInfo(spelled));
    syntax.reset(target->createMCAsmInfo(*registers, spelled, options));
    subtarget.reset(target->createMCSubtargetInfo(spelled, "", features));
    opcodes.reset(target->createMCInstrInfo());
    context =
        std::make_unique<llvm::MCContext>(triple, syntax.get(), registers.get(), subtarget.get());
    decoder.reset(target->createMCDisassembler(*subtarget, *context));
    printer.reset(target->createMCInstPrinter(triple, 0, *syntax, *opcodes, *registers));
    if (!decoder || !printer) refuse("LLVM cannot read code for {}", name);
    printer->setPrintBranchImmAsAddress(true);
    number_registers();
  }

  [[nodiscard]] int number_of(llvm::MCRegister one) const {
    const auto dwarf = static_cast<int>(registers->getDwarfRegNum(one, /*isEH=*/false));
    const int shifted = dwarf - set.float_shift;
    if (shifted >= kFirstFloat && shifted < kRegisters && (set.preserved & only(shifted)) != 0)
      return shifted;
    const int last = std::max(set.link, set.pushed > 0 ? 0 : 31);
    // On x86 the return address has the number of rip.
    return dwarf >= 0 && dwarf <= last && (set.pushed == 0 || dwarf != set.link) ? dwarf
                                                                                 : kNoRegister;
  }

  void number_registers() {
    overlaps.resize(registers->getNumRegs());
    for (unsigned one = 1; one < registers->getNumRegs(); ++one) {
      const int number = number_of(one);
      if (number == kNoRegister) continue;
      std::string name;
      llvm::raw_string_ostream stream(name);
      printer->printRegName(stream, one);
      if (name.starts_with('%')) name.erase(0, 1);
      // The zero registers share a number with sp, or are never written.
      if (name == "zero" || name.ends_with("zr")) continue;
      for (llvm::MCRegAliasIterator alias(one, registers.get(), true); alias.isValid(); ++alias)
        overlaps[llvm::MCRegister(*alias).id()] |= only(number);
      // AArch64 gives a part of a register the number of the whole.
      if (triple.isAArch64() && name != "sp" && name[0] != 'x' && name[0] != 'd') continue;
      numbers[name] = number;
      names.at(number) = name;
    }
  }

  [[nodiscard]] Registers writes_of(const llvm::MCInst& decoded) const {
    const llvm::MCInstrDesc& about = opcodes->get(decoded.getOpcode());
    Registers writes = 0;
    for (unsigned i = 0; i < decoded.getNumOperands(); ++i) {
      // A list of registers begins at the last fixed operand.
      const bool is_loaded =
          about.isVariadic() && about.mayLoad() && i + 1 >= about.getNumOperands();
      if (decoded.getOperand(i).isReg() && (i < about.getNumDefs() || is_loaded))
        writes |= overlaps[llvm::MCRegister(decoded.getOperand(i).getReg()).id()];
    }
    for (const llvm::MCPhysReg one : about.implicit_defs()) writes |= overlaps[one];
    return writes;
  }

  llvm::Triple triple;
  const InstructionSet& set;
  llvm::MCTargetOptions options;
  std::unique_ptr<llvm::MCRegisterInfo> registers;
  std::unique_ptr<llvm::MCAsmInfo> syntax;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget;
  std::unique_ptr<llvm::MCInstrInfo> opcodes;
  std::unique_ptr<llvm::MCContext> context;
  std::unique_ptr<llvm::MCDisassembler> decoder;
  std::unique_ptr<llvm::MCInstPrinter> printer;
  /// By LLVM's number: the registers that change with it.
  std::vector<Registers> overlaps;
  llvm::StringMap<int> numbers;
  std::array<std::string, kRegisters> names;
};

Disassembler::Disassembler(const std::string& triple, const std::string& features,
                           const InstructionSet& set)
    : parts_(std::make_unique<Parts>(triple, features, set)) {}

Disassembler::~Disassembler() = default;

bool Disassembler::decode(std::string_view bytes, Instruction& instruction) {
  llvm::MCInst decoded;
  const auto status =
      parts_->decoder->getInstruction(decoded, instruction.size, llvm::arrayRefFromStringRef(bytes),
                                      instruction.address, llvm::nulls());
  if (status == llvm::MCDisassembler::Fail || instruction.size == 0) {
    instruction.size = std::max<uint64_t>(instruction.size, parts_->triple.isX86() ? 1 : 2);
    return false;
  }
  const llvm::MCInstrDesc& about = parts_->opcodes->get(decoded.getOpcode());
  if (parts_->triple.isARM() || parts_->triple.isThumb()) {
    instruction.target = instruction.address + (parts_->triple.isThumb() ? 4 : 8);
    const auto place = static_cast<unsigned>(about.findFirstPredOperandIdx());
    if (place < decoded.getNumOperands() && decoded.getOperand(place).isImm()) {
      instruction.condition =
          std::min<int>(decoded.getOperand(place).getImm(), Instruction::kAlways);
      decoded.getOperand(place).setImm(Instruction::kAlways);
    }
  }
  instruction.branches = about.isConditionalBranch();
  instruction.writes = parts_->writes_of(decoded);
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  // On x86 a target counts from the instruction's end.
  const uint64_t origin = parts_->triple.isX86() ? instruction.end() : instruction.address;
  parts_->printer->printInst(&decoded, origin, "", *parts_->subtarget, stream);
  Text text = Text::parse(printed);
  for (Operand& operand : text.operands) {
    const auto known = parts_->numbers.find(operand.word);
    if (known != parts_->numbers.end()) operand.number = known->second;
  }
  parts_->set.read(text, instruction);
  return true;
}

std::string Disassembler::register_name(int number) const { return parts_->names.at(number); }

}  // namespace optswarm::inspect
