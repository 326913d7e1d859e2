#include "compiler/checks/encodings.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/CodeGen/MachineInstr.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/Support/TargetSelect.h>

#include <mutex>
#include <span>

#include "compiler/ir/compat.h"

namespace optswarm {
namespace {

using Operand = Operations::Operand;

/// A triple as the makers of the MC layer's objects take it.
auto mc_triple_argument(const llvm::Triple& triple) {
#if LLVM_VERSION_MAJOR >= 22
  return triple;
#else
  return triple.str();
#endif
}

}  // namespace

void Operations::add(const llvm::MachineInstr& instruction) {
  const auto first = static_cast<uint32_t>(operands.size());
  for (const llvm::MachineOperand& operand : instruction.explicit_operands()) {
    if (operand.isReg()) {
      operands.push_back({Operand::Kind::kRegister, operand.getReg().id()});
    } else if (operand.isImm()) {
      operands.push_back({Operand::Kind::kNumber, operand.getImm()});
    } else if (!operand.isRegMask()) {
      operands.push_back({Operand::Kind::kOther, 0});
    }
  }
  all.push_back({instruction.getOpcode(), first, static_cast<uint32_t>(operands.size()) - first});
}

class Encodings::Decoder {
 public:
  Decoder(const llvm::Target& target, const llvm::Triple& triple, const Operations& like)
      : triple_(triple),
        registers_(target.createMCRegInfo(mc_triple_argument(triple))),
        syntax_(target.createMCAsmInfo(*registers_, mc_triple_argument(triple), options_)),
        opcodes_(target.createMCInstrInfo()),
        subtarget_(
            target.createMCSubtargetInfo(mc_triple_argument(triple), like.cpu, like.features)),
        context_(triple, syntax_.get(), registers_.get(), subtarget_.get()),
        target_(target) {}

  std::string doubt(const bytes::Function& function, const Operations& operations,
                    std::string_view code) {
    // Thumb's remembers the `it` block that it is in, so each function gets a new one.
    disassembler_.reset(target_.createMCDisassembler(*subtarget_, context_));
    if (disassembler_ == nullptr) return "this LLVM has no disassembler for it";
    for (size_t i = 0; i < function.instructions.size(); ++i) {
      const bytes::Instruction& one = function.instructions[i];
      const Operations::Operation& operation = operations.all[i];
      using enum bytes::Instruction::Kind;
      if (one.kind == kData || one.kind == kInlineAssembly || one.size == 0) continue;
      const auto operands =
          std::span(operations.operands).subspan(operation.first, operation.count);
      const bool is_whole = decode(llvm::StringRef(code).substr(one.offset, one.size));
      if (is_whole && agrees(operation.opcode, operands)) continue;
      return fmt::format(
          "at +{:#x}, {} is encoded as {}", one.offset - function.start.offset,
          opcodes_->getName(operation.opcode).str(),
          is_whole ? opcodes_->getName(decoded_.front().getOpcode()).str() + " with other operands"
                   : "no whole instruction");
    }
    return "";
  }

 private:
  bool decode(llvm::StringRef bytes) {
    decoded_.clear();
    for (uint64_t size = 0; !bytes.empty(); bytes = bytes.substr(size)) {
      if (disassembler_->getInstruction(decoded_.emplace_back(), size,
                                        llvm::arrayRefFromStringRef(bytes), 0,
                                        llvm::nulls()) == llvm::MCDisassembler::Fail ||
          size == 0)
        return false;
    }
    return !decoded_.empty();
  }

  /// There is no one way to write a constant that is narrower than a register.
  [[nodiscard]] bool same_number(int64_t meant, int64_t decoded) const {
    if (meant == decoded) return true;
    if (llvm::isUInt<32>(meant)) meant = llvm::SignExtend64<32>(meant);
    const auto same_in = [&](unsigned width) {
      return (llvm::isIntN(width, meant) || llvm::isUIntN(width, meant)) &&
             llvm::SignExtend64(meant, width) == llvm::SignExtend64(decoded, width);
    };
    return same_in(32) || (triple_.isX86() && (same_in(8) || same_in(16)));
  }

  /// AArch64's disassembler names the whole of a vector that takes a constant in its lower half.
  [[nodiscard]] bool same_register(llvm::MCRegister meant, llvm::MCRegister decoded) const {
    return meant == decoded ||
           (triple_.isAArch64() && meant && decoded && registers_->getName(decoded)[0] == 'Q' &&
            registers_->isSubRegister(decoded, meant));
  }

  [[nodiscard]] bool is_named(llvm::MCRegister meant) const {
    const auto overlaps = [&](llvm::MCRegister one) {
      return one && registers_->regsOverlap(one, meant);
    };
    return llvm::any_of(decoded_, [&](const llvm::MCInst& one) {
      const llvm::MCInstrDesc& description = opcodes_->get(one.getOpcode());
      return llvm::any_of(one,
                          [&](const llvm::MCOperand& operand) {
                            return operand.isReg() && overlaps(operand.getReg());
                          }) ||
             llvm::any_of(description.implicit_uses(), overlaps) ||
             llvm::any_of(description.implicit_defs(), overlaps);
    });
  }

  [[nodiscard]] bool has_operands(const llvm::MCInst& one, std::span<const Operand> meant) const {
    // A vector's constant has several codes.
    const llvm::StringRef name = opcodes_->getName(one.getOpcode());
    const bool has_exact_numbers = !name.starts_with("MVE_VMOVimm");
    // Above its low byte, a system register's number has a mask that only a write uses.
    const int64_t mask = name == "t2MRS_M" ? 0xFF : -1;
    for (size_t i = 0; i < meant.size(); ++i) {
      const llvm::MCOperand& operand = one.getOperand(i);
      // A literal stands for pc and the offset that follows it.
      if (meant[i].kind == Operand::Kind::kOther && operand.isReg()) {
        ++i;
        continue;
      }
      if (meant[i].kind == Operand::Kind::kRegister &&
          (!operand.isReg() || !same_register(meant[i].value, operand.getReg())))
        return false;
      if (meant[i].kind == Operand::Kind::kNumber && has_exact_numbers &&
          (!operand.isImm() || !same_number(meant[i].value & mask, operand.getImm())))
        return false;
    }
    return true;
  }

  /// x86's printer swaps two sources if that gives a shorter prefix.
  [[nodiscard]] bool has_commuted_operands(llvm::MCInst one, std::span<const Operand> meant) const {
    if (!triple_.isX86() || one.size() < 3 ||
        !opcodes_->getName(one.getOpcode()).starts_with("V") ||
        !opcodes_->get(one.getOpcode()).isCommutable())
      return false;
    std::swap(one.getOperand(1), one.getOperand(2));
    return has_operands(one, meant);
  }

  [[nodiscard]] bool agrees(unsigned opcode, std::span<const Operand> meant) const {
    const llvm::MCInst& first = decoded_.front();
    const llvm::StringRef name = opcodes_->getName(opcode);
    // Thumb's keeps the index only so that it could become a `tbb`.
    if (name == "t2BR_JT") meant = meant.first(1);
    // AArch64's relocation says whether a part of an address is shifted.
    if (name == "ADDXri" && meant[2].kind == Operand::Kind::kOther && first.getOpcode() == opcode)
      return has_operands(first, meant.first(2));
    // x86's `ret` lists the registers that hold the result.
    const llvm::MCInstrDesc& description = opcodes_->get(opcode);
    if (triple_.isX86())
      meant = meant.first(std::min<size_t>(meant.size(), description.getNumOperands()));
    // What predicates the lanes of a vector is in an instruction before this one.
    if (name.starts_with("MVE_") && first.getOpcode() == opcode) {
      const auto* lanes = llvm::find_if(description.operands(), [](const llvm::MCOperandInfo& one) {
        return one.OperandType >= llvm::MCOI::OPERAND_FIRST_TARGET;
      });
      const size_t count = lanes - description.operands().begin();
      return count <= first.size() && has_operands(first, meant.first(count));
    }
    // The disassembler gives NEON's loads and stores other operands than the machine IR does.
    const bool is_neon =
        (name.starts_with("VLD") || name.starts_with("VST")) && llvm::isDigit(name[3]);
    if (decoded_.size() == 1 && first.getOpcode() == opcode && first.size() == meant.size() &&
        !is_neon)
      return has_operands(first, meant) || has_commuted_operands(first, meant);
    return llvm::all_of(meant, [&](const Operand& operand) {
      if (operand.kind != Operand::Kind::kRegister || operand.value == 0) return true;
      const llvm::MCRegister meant_register(operand.value);
      // Short forms and pseudo-instructions imply these.
      const llvm::StringRef spelt = registers_->getName(meant_register);
      return (spelt == "X0" && triple_.isRISCV()) || spelt == "CPSR" || is_named(meant_register);
    });
  }

  llvm::Triple triple_;
  llvm::MCTargetOptions options_;
  std::unique_ptr<llvm::MCRegisterInfo> registers_;
  std::unique_ptr<llvm::MCAsmInfo> syntax_;
  std::unique_ptr<llvm::MCInstrInfo> opcodes_;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget_;
  llvm::MCContext context_;
  const llvm::Target& target_;
  std::unique_ptr<llvm::MCDisassembler> disassembler_;
  llvm::SmallVector<llvm::MCInst, 4> decoded_;
};

Encodings::Encodings(std::string triple) : triple_(std::move(triple)) {
  static std::once_flag once;
  std::call_once(once, llvm::InitializeAllDisassemblers);
}

Encodings::~Encodings() = default;

std::string Encodings::doubt(const bytes::Function& function, const Operations& operations,
                             std::string_view code) {
  std::unique_ptr<Decoder>& decoder = decoders_[{operations.cpu, operations.features}];
  if (decoder == nullptr) {
    const llvm::Triple triple(triple_);
    std::string error;
    const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple_argument(triple), error);
    if (target == nullptr) return error;
    decoder = std::make_unique<Decoder>(*target, triple, operations);
  }
  return decoder->doubt(function, operations, code);
}

}  // namespace optswarm
