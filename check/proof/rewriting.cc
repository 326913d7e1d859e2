#include "check/proof/rewriting.h"

#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/Endian.h>
#include <llvm/Target/TargetMachine.h>

#include "check/equivalence/solver.h"
#include "check/proof/liveness.h"
#include "check/proof/stretch.h"
#include "system/error.h"

namespace optswarm::proof {
namespace {

using Piece = std::vector<const Instruction*>;
using Kind = Operand::Kind;

/// Goes through a block's instructions that are code.
struct Cursor {
  const Instruction* next() {
    while (index < block.instructions.size() && is_transparent(block.instructions[index], target))
      ++index;
    return index < block.instructions.size() ? &block.instructions[index] : nullptr;
  }
  Piece take(int count) {
    Piece piece;
    for (; std::ssize(piece) < count; ++index) {
      if (next() == nullptr) fail("block {} ends too soon", block.number);
      piece.push_back(next());
    }
    return piece;
  }

  const Block& block;
  const Target& target;
  size_t index = 0;
};

class Prover {
 public:
  Prover(const Code& code, const llvm::MachineFunction& function, Units reserved)
      : code_(code),
        reserved_(std::move(reserved)),
        target_(*code.target),
        function_(function),
        isa_(function.getTarget().getTargetTriple().isRISCV32() ? emulator::Isa::kRiscv32
                                                                : emulator::Isa::kThumb),
        emitter_(function.getTarget().getTarget().createMCCodeEmitter(
            *function.getTarget().getMCInstrInfo(), function.getContext())) {}

  void prove(const Piece& old, const Piece& now, const Units& live) const {
    if (old.empty() || target_of(old) != target_of(now)) fail("a rewritten branch leads elsewhere");
    equivalence::Claim claim{isa_, {}, {}, ~emulator::Registers{0}};
    for (const auto& [piece, encodings] :
         {std::pair(&old, &claim.before), std::pair(&now, &claim.after)}) {
      for (const Instruction* one : *piece) {
        encodings->push_back(encoding_of(*one));
        for (const Operand& operand : one->operands) {
          if (!operand.writes()) continue;
          if (piece == &now && target_.overlaps(reserved_, operand.physical()))
            fail("\"{}\" writes a reserved register", code_.text_of(*one));
          if (!target_.overlaps(live, operand.physical()))
            claim.live &= ~places_of(operand.physical());
        }
      }
    }
    if (!equivalence::holds(claim))
      fail("the code from \"{}\" on is not proved to do what it did", code_.text_of(*old[0]));
  }

 private:
  /// The block that its last instruction branches to, or -1.
  static int64_t target_of(const Piece& piece) {
    if (piece.empty()) return -1;
    const auto found = std::ranges::find(piece.back()->operands, Kind::kBlock, &Operand::kind);
    return found != piece.back()->operands.end() ? found->number : -1;
  }

  /// As the emulator numbers registers.
  [[nodiscard]] emulator::Registers places_of(unsigned number) const {
    if (target_.name_of(number) == "CPSR") return equivalence::kThumbFlags;
    return target_.is_general(number)
               ? emulator::Registers{1} << target_.info.getEncodingValue(number)
               : 0;
  }

  [[nodiscard]] uint32_t encoding_of(const Instruction& one) const {
    const bool branches = one.description->isConditionalBranch();
    if ((!branches && (one.is_predicated || one.description->isTerminator())) || one.is_call() ||
        one.description->isPseudo() ||
        (one.is_ordered && (one.description->mayLoad() || one.description->mayStore())) ||
        one.end_label != nullptr || one.label != nullptr || one.in_prologue || one.in_epilogue)
      fail("\"{}\" may not be rewritten", code_.text_of(one));
    llvm::MCInst plain;
    plain.setOpcode(one.opcode());
    emulator::Registers reads = 0;
    emulator::Registers writes = 0;
    for (const Operand& operand : one.operands) {
      if (operand.reg() != 0) (operand.is_def ? writes : reads) |= places_of(operand.physical());
      if (operand.is_implicit) continue;
      if (operand.kind != Kind::kRegister && operand.kind != Kind::kNumber &&
          operand.kind != Kind::kBlock)
        fail("\"{}\" names what only the linker knows", code_.text_of(one));
      plain.addOperand(
          operand.kind == Kind::kRegister
              ? llvm::MCOperand::createReg(operand.reg())
              : llvm::MCOperand::createImm(operand.kind == Kind::kNumber ? operand.number : 0));
    }
    llvm::SmallVector<char, 8> bytes;
    llvm::SmallVector<llvm::MCFixup, 2> fixups;
    emitter_->encodeInstruction(plain, bytes, fixups, function_.getSubtarget());
    const size_t size = bytes.size();
    bytes.resize(4);
    const uint32_t encoding = llvm::support::endian::read32le(bytes.data());
    // The other steps, and their proofs, go by the operands.
    const emulator::Instruction* meaning = equivalence::meaning_of(isa_, encoding);
    if (meaning == nullptr || meaning->size != size || (meaning->reads & ~reads) != 0 ||
        (meaning->writes & ~writes) != 0 ||
        emulator::bit(writes, target_.info.getEncodingValue(target_.stack_pointer)))
      fail("\"{}\" does more than compute from its operands", code_.text_of(one));
    return encoding;
  }

  const Code& code_;
  const Units reserved_;
  const Target& target_;
  const llvm::MachineFunction& function_;
  emulator::Isa isa_;
  std::unique_ptr<llvm::MCCodeEmitter> emitter_;
};

}  // namespace

void prove_rewriting(const Code& before, const Code& after, const Replaced& replaced,
                     const llvm::MachineFunction& function, const Units& reserved) {
  const Target& target = *before.target;
  const llvm::Triple& triple = function.getTarget().getTargetTriple();
  if (!triple.isRISCV32() && !triple.isThumb() && !triple.isARM())
    fail("its instruction set has no rules");
  if (before.blocks.size() != after.blocks.size()) fail("its blocks have changed");
  Units always = before.reserved;
  always |= reserved;
  const Prover prover(before, function, always);
  always |= before.unsaved;
  const Liveness liveness(before, before.preserved);
  const std::vector<std::vector<bool>> atomic = atomic_sequences(before);
  for (size_t place = 0; place < before.blocks.size(); ++place) {
    Cursor old{before.blocks[place], target};
    Cursor now{after.blocks[place], target};
    if (old.block == now.block) continue;
    if (old.block.number != now.block.number || old.block.successors != now.block.successors)
      fail("block {} leads elsewhere", old.block.number);
    if (!atomic.empty() && llvm::is_contained(atomic[place], true))
      fail("an atomic sequence has changed");
    std::vector<Units> live = liveness.through(place);
    while (const Instruction* first = old.next()) {
      if (const auto hint = replaced.find(first->origin); hint != replaced.end()) {
        const Piece gone = old.take(hint->second.first);
        prover.prove(gone, now.take(hint->second.second), live[old.index] |= always);
      } else if (*old.take(1)[0] != *now.take(1)[0]) {
        fail("\"{}\" has changed", before.text_of(*first));
      }
    }
    if (now.next() != nullptr) fail("\"{}\" is new", after.text_of(*now.next()));
  }
}

}  // namespace optswarm::proof
