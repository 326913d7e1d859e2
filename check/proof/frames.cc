#include "check/proof/frames.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

#include "check/proof/liveness.h"
#include "system/error.h"

namespace optswarm::proof {
namespace {

/// A release of libgcc may reload any of these with fewer, since it restores them in groups.
constexpr std::array kRestored{"X8",  "X9",  "X18", "X19", "X20", "X21",
                               "X22", "X23", "X24", "X25", "X26"};

Units written_by(const Instruction& instruction, const Target& target) {
  Units written = target.no_units();
  for (const Operand& operand : instruction.operands) {
    if (operand.writes()) target.add(written, operand.physical());
  }
  if (instruction.goes_to(kSaveHelper)) {
    for (const unsigned lost : target.lost_in_jump) target.add(written, lost);
  }
  return written;
}

bool stores_any(const Instruction& instruction, const Units& units, const Target& target) {
  return instruction.description->mayStore() &&
         llvm::any_of(instruction.operands, [&](const Operand& operand) {
           return operand.reads() && target.overlaps(units, operand.physical());
         });
}

/// Not all of a prologue says that it is one: it is also what comes before the block's old code.
void check_prologue(const Code& before, const Code& after) {
  const Target& target = *after.target;
  const auto start = llvm::find_if(after.blocks, [](const Block& block) {
    return llvm::any_of(block.instructions, [](const Instruction& one) { return one.in_prologue; });
  });
  if (start == after.blocks.end()) return;
  const auto old = std::ranges::find(before.blocks, start->number, &Block::number);
  if (old == before.blocks.end()) fail("its prologue is in a block of its own");
  Units needed = Liveness(before, std::nullopt).on_entry_to(old - before.blocks.begin());
  // A function that reads its frame pointer wants what the prologue puts there.
  Units free = after.reserved;
  for (const unsigned argument : before.arguments) {
    if (argument != target.link) target.remove(free, argument);
  }
  needed.reset(free);
  llvm::DenseSet<std::pair<const void*, unsigned>> known;
  for (const Instruction& one : old->instructions) known.insert({one.origin, one.opcode()});
  // An old store to the frame may get another opcode with its offset.
  const auto is_old = [&](const Instruction& one) {
    return known.contains({one.origin, one.opcode()}) || stores_any(one, needed, target);
  };
  for (const Block& block : after.blocks) {
    bool leads = &block == &*start;
    for (const Instruction& instruction : block.instructions) {
      leads = leads && !instruction.in_epilogue && !instruction.is_return() &&
              (instruction.in_prologue || !is_old(instruction));
      if (!leads && !instruction.in_prologue) continue;
      Units lost = written_by(instruction, target);
      lost &= needed;
      if (lost.none()) continue;
      fail("its prologue overwrites {}, at \"{}\"",
           target.name_of(target.owner(lost.find_first())).lower(), after.text_of(instruction));
    }
  }
}

}  // namespace

Units reserved_by_user(const llvm::Module& module, const Target& target) {
  Units reserved = target.no_units();
  llvm::StringSet<> seen;
  for (const llvm::Function& function : module) {
    const llvm::StringRef features = function.getFnAttribute("target-features").getValueAsString();
    if (!seen.insert(features).second) continue;
    for (llvm::StringRef feature : llvm::split(features, ',')) {
      if (feature.consume_front("+reserve-")) target.add(reserved, target.named(feature));
    }
  }
  return reserved;
}

void prove_frame(const Code& before, const Code& after, const Units& reserved_by_user) {
  check_prologue(before, after);
  const Target& target = *after.target;
  const bool has_shadow = after.source->hasFnAttribute(llvm::Attribute::ShadowCallStack) ||
                          after.source->hasFnAttribute("hw-shadow-stack");
  Units reserved = reserved_by_user;
  target.remove(reserved, target.stack_pointer);
  target.remove(reserved, target.link);
  if (has_shadow) target.remove(reserved, target.shadow_pointer);
  for (const Block& block : after.blocks) {
    for (const Instruction& instruction : block.instructions) {
      const bool restores = instruction.goes_to(kRestoreHelper);
      if (restores && has_shadow) fail("it returns by the ordinary stack, past its shadow stack");
      if (reserved.none() || (!instruction.in_prologue && !instruction.in_epilogue && !restores))
        continue;
      Units lost = written_by(instruction, target);
      for (const char* name : kRestored) {
        if (restores) target.add(lost, target.named(name));
      }
      lost &= reserved;
      if (lost.none()) continue;
      fail("\"{}\" writes {}, which is reserved", after.text_of(instruction),
           target.name_of(target.owner(lost.find_first())).lower());
    }
  }
}

}  // namespace optswarm::proof
