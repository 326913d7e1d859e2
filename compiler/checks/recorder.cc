#include "compiler/checks/recorder.h"

#include <llvm/CodeGen/AsmPrinter.h>
#include <llvm/CodeGen/MachineConstantPool.h>
#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/MachineJumpTableInfo.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Mangler.h>
#include <llvm/MC/MCAssembler.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCObjectStreamer.h>
#include <llvm/Target/TargetMachine.h>

namespace optswarm {
namespace {

using Kind = bytes::Instruction::Kind;
using TableKind = bytes::JumpTable::Kind;

/// AArch64's instruction that makes an address of a table's entry. The entry's bits end its name.
constexpr llvm::StringLiteral kTableReader = "JumpTableDest";
constexpr unsigned kTableOperand = 4;

bool is_provable(const llvm::Triple& triple) {
  return triple.isOSBinFormatELF() && (triple.isARM() || triple.isThumb() || triple.isRISCV() ||
                                       triple.isX86() || triple.getArch() == llvm::Triple::aarch64);
}

/// Null unless it is a function that is said not to throw.
const llvm::Function* callee_in(const llvm::MachineInstr& call) {
  for (const llvm::MachineOperand& operand : call.operands()) {
    const auto* callee =
        operand.isGlobal() ? llvm::dyn_cast<llvm::Function>(operand.getGlobal()) : nullptr;
    if (callee != nullptr && callee->doesNotThrow()) return callee;
  }
  return nullptr;
}

/// A symbol that is looked up only at the end, since asking earlier could change how the printer
/// numbers what has no name.
struct Name {
  const llvm::MCSymbol* symbol = nullptr;
  const llvm::GlobalValue* global = nullptr;
  std::string text{};
  /// An instruction of the same function, which stands in if the rest has no place.
  std::optional<size_t> instruction{};
};

}  // namespace

struct Recorder::Draft {
  struct Operand {
    size_t instruction;
    Name name;
    int64_t addend;
  };
  struct Table {
    Name start;
    std::vector<Name> blocks;
  };

  const llvm::Function* source = nullptr;
  bytes::Function function{};
  Operations operations{};
  /// For each instruction, the labels before and after it. The second is null within a block.
  std::vector<std::pair<const llvm::MCSymbol*, const llvm::MCSymbol*>> labels{};
  std::vector<Operand> operands{};
  std::vector<Table> tables{};
  std::vector<std::pair<size_t, Name>> landing_pads{};
  /// With callees as callee_in gives them.
  std::vector<std::pair<size_t, const llvm::Function*>> calls{};
  std::vector<const llvm::Function*> tail_callees{};
};

/// Reads one function's machine IR.
class Recorder::Reader {
 public:
  Reader(llvm::MachineFunction& code, Draft& draft)
      : code_(code),
        info_(*code.getSubtarget().getInstrInfo()),
        draft_(draft),
        is_arm_(code.getTarget().getTargetTriple().isARM() ||
                code.getTarget().getTargetTriple().isThumb()) {}

  void run() {
    if (is_arm_ && !code_.getSubtarget().checkFeatures("+thumb-mode"))
      doubt("it is not Thumb code");
    for (llvm::MachineBasicBlock& block : code_) label(block);
    llvm::DenseMap<const llvm::MCSymbol*, const llvm::MachineBasicBlock*> pad_after;
    for (const llvm::LandingPadInfo& pad : code_.getLandingPads()) {
      for (const llvm::MCSymbol* begin : pad.BeginLabels) pad_after[begin] = pad.LandingPadBlock;
      for (const llvm::MCSymbol* end : pad.EndLabels) pad_after[end] = nullptr;
    }
    const llvm::MachineBasicBlock* pad = nullptr;
    for (const llvm::MachineBasicBlock& block : code_) {
      for (const llvm::MachineInstr& instruction : block) {
        if (instruction.isEHLabel()) {
          const auto found = pad_after.find(instruction.getOperand(0).getMCSymbol());
          if (found != pad_after.end()) pad = found->second;
        }
        if (!instruction.isMetaInstruction()) read(instruction, pad);
      }
    }
  }

 private:
  void doubt(const char* what) { draft_.function.doubt = what; }
  [[nodiscard]] llvm::StringRef opcode_of(const llvm::MachineInstr& instruction) const {
    return info_.getName(instruction.getOpcode());
  }

  void label(llvm::MachineBasicBlock& block) {
    llvm::MCContext& context = code_.getContext();
    // Labels with a stem of their own leave the numbers of all others alone.
    const auto fresh = [&] { return context.createTempSymbol("proof"); };
    const size_t first = draft_.labels.size();
    llvm::MachineInstr* last = nullptr;
    for (llvm::MachineInstr& instruction : block) {
      if (instruction.isBundled()) doubt("it has a bundle of instructions");
      if (instruction.isMetaInstruction()) continue;
      if (instruction.getPreInstrSymbol() == nullptr) instruction.setPreInstrSymbol(code_, fresh());
      if (is_arm_ && opcode_of(instruction) == "CONSTPOOL_ENTRY")
        literals_[instruction.getOperand(0).getImm()] = instruction.getPreInstrSymbol();
      if (is_arm_ && opcode_of(instruction).starts_with("JUMPTABLE_"))
        inline_tables_[instruction.getOperand(1).getIndex()] = opcode_of(instruction);
      if (llvm::StringRef name = opcode_of(instruction); name.consume_front(kTableReader))
        entry_bits_[instruction.getOperand(kTableOperand).getIndex()] = std::stoi(name.str());
      draft_.labels.emplace_back(instruction.getPreInstrSymbol(), nullptr);
      last = &instruction;
    }
    blocks_[&block] = {.symbol = last != nullptr ? draft_.labels[first].first : block.getSymbol(),
                       .instruction = first};
    if (last == nullptr) return;
    if (last->getPostInstrSymbol() == nullptr) last->setPostInstrSymbol(code_, fresh());
    draft_.labels.back().second = last->getPostInstrSymbol();
  }

  [[nodiscard]] Name private_name(const char* kind, int index) const {
    return {.text = (code_.getDataLayout().getPrivateGlobalPrefix() + kind +
                     llvm::Twine(code_.getFunctionNumber()) + "_" + llvm::Twine(index))
                        .str()};
  }

  uint32_t table(int index) {
    const auto [found, is_new] = tables_.try_emplace(index, draft_.tables.size());
    if (!is_new) return found->second;
    const llvm::MachineJumpTableInfo& all = *code_.getJumpTableInfo();
    bytes::JumpTable& table = draft_.function.tables.emplace_back();
    table.entry_size = all.getEntrySize(code_.getDataLayout());
    if (all.getEntryKind() == llvm::MachineJumpTableInfo::EK_LabelDifference32 ||
        all.getEntryKind() == llvm::MachineJumpTableInfo::EK_LabelDifference64)
      table.kind = TableKind::kDistances;
    if (const llvm::StringRef opcode = inline_tables_.lookup(index); !opcode.empty()) {
      table.entry_size = opcode.ends_with("TBB") ? 1 : (opcode.ends_with("TBH") ? 2 : 4);
      if (table.entry_size < 4) {
        table.kind = TableKind::kHalfDistances;
      } else if (opcode.ends_with("INSTS")) {
        table.kind = TableKind::kBranches;
      } else if (code_.getTarget().isPositionIndependent()) {
        table.kind = TableKind::kDistances;
      }
    }
    if (const int width = entry_bits_.lookup(index)) {
      table.kind = TableKind::kQuarterDistances;
      table.entry_size = width / 8;
    }
    draft_.tables.push_back({private_name("JTI", index), {}});
    for (const llvm::MachineBasicBlock* block : all.getJumpTables()[index].MBBs)
      draft_.tables.back().blocks.push_back(blocks_.lookup(block));
    return found->second;
  }

  [[nodiscard]] Name block_of(const llvm::BlockAddress& address) const {
    for (const llvm::MachineBasicBlock& block : code_) {
      if (block.getAddressTakenIRBlock() == address.getBasicBlock()) return blocks_.lookup(&block);
    }
    return {};
  }

  void refer(Name name, int64_t addend = 0) {
    draft_.operands.push_back({draft_.function.instructions.size() - 1, std::move(name), addend});
  }

  void read_target(const llvm::MachineOperand& operand) {
    if (operand.isMBB()) refer(blocks_.lookup(operand.getMBB()));
    if (operand.isGlobal()) refer({.global = operand.getGlobal()}, operand.getOffset());
    if (operand.isMCSymbol()) refer({.symbol = operand.getMCSymbol()}, operand.getOffset());
    if (operand.isBlockAddress()) refer(block_of(*operand.getBlockAddress()), operand.getOffset());
    if (operand.isSymbol()) {
      llvm::SmallString<64> text;
      llvm::Mangler::getNameWithPrefix(text, operand.getSymbolName(), code_.getDataLayout());
      refer({.text = std::string(text)}, operand.getOffset());
    }
    if (operand.isCPI()) {
      refer(is_arm_ ? Name{.symbol = literals_.lookup(operand.getIndex())}
                    : private_name("CPI", operand.getIndex()),
            operand.getOffset());
    }
    if (operand.isJTI()) refer(draft_.tables[table(operand.getIndex())].start);
  }

  /// LLVM's headers do not describe the constants that only Arm has, such as distances.
  void read_literal(int index) {
    const llvm::MachineConstantPoolEntry& entry = code_.getConstantPool()->getConstants()[index];
    if (entry.isMachineConstantPoolEntry()) return;
    const llvm::Constant* value = entry.Val.ConstVal;
    std::optional<uint64_t>& number = draft_.function.instructions.back().number;
    if (value->getType()->isPointerTy()) {
      llvm::APInt offset(32, 0);
      const auto* global =
          llvm::dyn_cast<llvm::GlobalValue>(value->stripAndAccumulateConstantOffsets(
              code_.getDataLayout(), offset, /*AllowNonInbounds=*/true));
      if (global != nullptr) refer({.global = global}, offset.getSExtValue());
    } else if (value->getType()->isVectorTy()) {
      return;
    } else if (const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(value)) {
      number = integer->getValue().tryZExtValue();
    } else if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(value)) {
      number = real->getValueAPF().bitcastToAPInt().tryZExtValue();
    }
  }

  void read(const llvm::MachineInstr& instruction, const llvm::MachineBasicBlock* pad) {
    const size_t index = draft_.function.instructions.size();
    bytes::Instruction& one = draft_.function.instructions.emplace_back();
    one.goes_on = !instruction.isBarrier() || info_.isPredicated(instruction);
    draft_.operations.add(instruction);
    const llvm::StringRef opcode = opcode_of(instruction);
    if (instruction.isInlineAsm()) {
      one.kind = Kind::kInlineAssembly;
      return;
    }
    if (is_arm_ && (opcode == "CONSTPOOL_ENTRY" || opcode.starts_with("JUMPTABLE_"))) {
      one.kind = Kind::kData;
      one.goes_on = false;
      if (opcode == "CONSTPOOL_ENTRY") read_literal(instruction.getOperand(1).getIndex());
      return;
    }
    for (const llvm::MachineOperand& operand : instruction.explicit_operands()) {
      if (is_arm_ && operand.isJTI() && instruction.isTerminator()) {
        one.kind = Kind::kDispatch;
        one.goes_on = false;
        one.table = table(operand.getIndex());
      } else if (operand.isJTI() && opcode.starts_with(kTableReader)) {
        one.kind = Kind::kDispatch;
        one.table = table(operand.getIndex());
      } else {
        read_target(operand);
      }
    }
    if (!instruction.isCall() || (is_arm_ && opcode == "tBfar")) return;
    if (instruction.isReturn()) return draft_.tail_callees.push_back(callee_in(instruction));
    one.kind = Kind::kCall;
    draft_.calls.emplace_back(index, callee_in(instruction));
    if (pad != nullptr) draft_.landing_pads.emplace_back(index, blocks_.lookup(pad));
  }

  llvm::MachineFunction& code_;
  const llvm::TargetInstrInfo& info_;
  Draft& draft_;
  bool is_arm_;
  llvm::DenseMap<const llvm::MachineBasicBlock*, Name> blocks_;
  // By their numbers in the machine IR.
  llvm::DenseMap<int64_t, const llvm::MCSymbol*> literals_;
  llvm::DenseMap<int, llvm::StringRef> inline_tables_;
  llvm::DenseMap<int, int> entry_bits_;
  llvm::DenseMap<int, uint32_t> tables_;
};

/// Turns labels into places.
class Recorder::Resolver {
 public:
  Resolver(llvm::AsmPrinter& printer, std::vector<Draft>& drafts, bytes::Listing& listing)
      : printer_(printer),
        assembler_(static_cast<llvm::MCObjectStreamer&>(*printer.OutStreamer).getAssembler()) {
    for (const llvm::MCSection& section : assembler_) {
      sections_[&section] = listing.sections.size();
      listing.sections.push_back(section.getName().str());
    }
    for (const Draft& draft : drafts) drafts_[draft.source] = last_ = &draft;
  }

  void resolve(Draft& draft) const {
    bytes::Function& function = draft.function;
    function.start = target(draft, {.global = draft.source}).place.value_or(bytes::Place{});
    const auto offset_of = [&](const Name& name) {
      const auto place = target(draft, name).place;
      if (place && place->section == function.start.section) return place->offset;
      function.doubt = "it does not lie in one section";
      return function.start.offset;
    };
    function.end = function.start.offset;
    for (size_t i = 0; i < function.instructions.size(); ++i) {
      const auto [before, after] = draft.labels[i];
      bytes::Instruction& one = function.instructions[i];
      one.offset = offset_of({.symbol = before});
      function.end = std::max(
          one.offset, offset_of({.symbol = after != nullptr ? after : draft.labels[i + 1].first}));
      one.size = function.end - one.offset;
    }
    for (const Draft::Operand& operand : draft.operands) {
      auto& targets = function.instructions[operand.instruction].targets;
      targets.emplace_back(target(draft, operand.name)).addend = operand.addend;
    }
    for (size_t i = 0; i < draft.tables.size(); ++i) {
      const auto place = target(draft, draft.tables[i].start).place;
      if (!place) function.doubt = "the object lacks one of its jump tables";
      function.tables[i].place = place.value_or(bytes::Place{});
      for (const Name& block : draft.tables[i].blocks)
        function.tables[i].blocks.push_back(offset_of(block));
    }
    for (const auto& [call, pad] : draft.landing_pads)
      function.instructions[call].landing_pad = offset_of(pad);
    for (const auto& [call, callee] : draft.calls) {
      function.instructions[call].may_throw =
          function.instructions[call].landing_pad ||
          (!draft.source->doesNotThrow() && may_throw(callee, 0));
    }
  }

 private:
  /// An outliner's function has a body only in the machine IR, and so its attribute is no promise
  /// of the source's. It throws what the function throws that it jumps or runs on into.
  [[nodiscard]] bool may_throw(const llvm::Function* callee, size_t depth) const {
    if (callee == nullptr || !callee->doesNotThrow()) return true;
    const Draft* draft = drafts_.lookup(callee);
    if (draft == nullptr || depth > drafts_.size() || callee->front().size() != 1 ||
        callee->size() != 1 || draft->function.instructions.empty())
      return false;
    const auto throws = [&](const llvm::Function* next) { return may_throw(next, depth + 1); };
    const bool runs_on = draft->function.instructions.back().goes_on &&
                         llvm::isa<llvm::ReturnInst>(callee->front().front()) && draft != last_;
    return llvm::any_of(draft->tail_callees, throws) ||
           (runs_on && throws(std::next(draft)->source));
  }

  [[nodiscard]] bytes::Target target(const Draft& draft, const Name& name) const {
    const llvm::MCSymbol* symbol = name.symbol;
    if (name.global != nullptr) symbol = printer_.getSymbol(name.global);
    if (!name.text.empty()) symbol = printer_.OutContext.lookupSymbol(name.text);
    if (name.instruction && !symbol->isInSection() && *name.instruction < draft.labels.size())
      symbol = draft.labels[*name.instruction].first;
    if (symbol == nullptr) return {.name = name.text};
    uint64_t offset = 0;
    if (!symbol->isInSection() || !assembler_.getSymbolOffset(*symbol, offset))
      return {.name = symbol->getName().str()};
    return {.place = bytes::Place{sections_.lookup(&symbol->getSection()), offset}};
  }

  llvm::AsmPrinter& printer_;
  const llvm::MCAssembler& assembler_;
  llvm::DenseMap<const llvm::MCSection*, uint32_t> sections_;
  llvm::DenseMap<const llvm::Function*, const Draft*> drafts_;
  const Draft* last_ = nullptr;
};

Recorder::Recorder(llvm::Pass& printer) : printer_(static_cast<llvm::AsmPrinter&>(printer)) {}

Recorder::~Recorder() = default;

void Recorder::add(llvm::MachineFunction& function) {
  Draft& draft = drafts_.emplace_back();
  draft.source = &function.getFunction();
  draft.function.name = function.getName().str();
  if (!is_provable(printer_.TM.getTargetTriple())) {
    draft.function.doubt = "the proof does not know its instruction set";
    return;
  }
  draft.function.has_frame_entry =
      printer_.getFunctionCFISectionType(function) == llvm::AsmPrinter::CFISection::EH;
  draft.operations.cpu = function.getSubtarget().getCPU().str();
  draft.operations.features = function.getSubtarget().getFeatureString().str();
  Reader(function, draft).run();
}

Record Recorder::finish() {
  const llvm::Triple& triple = printer_.TM.getTargetTriple();
  Record record{.triple = triple.str(), .listing = {}, .operations = {}};
  if (is_provable(triple) && !printer_.OutStreamer->hasRawTextSupport()) {
    const Resolver resolver(printer_, drafts_, record.listing);
    for (Draft& draft : drafts_) resolver.resolve(draft);
  }
  for (Draft& draft : std::exchange(drafts_, {})) {
    record.listing.functions.push_back(std::move(draft.function));
    record.operations.push_back(std::move(draft.operations));
  }
  return record;
}

}  // namespace optswarm
