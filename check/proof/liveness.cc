#include "check/proof/liveness.h"

namespace optswarm::proof {
namespace {

using Marks = std::vector<std::vector<bool>>;

/// Marks all from an instruction among `opening` to the next among `closing`, in one direction.
Marks spread(const Code& code, bool forward, llvm::ArrayRef<llvm::StringRef> opening,
             llvm::ArrayRef<llvm::StringRef> closing) {
  const std::vector<size_t> places = code.places();
  Marks marks(code.blocks.size());
  // Whether it is open where a walk in that direction enters each block, and where it leaves.
  std::vector<bool> entered(code.blocks.size());
  std::vector<bool> left(code.blocks.size());
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t place = 0; place < code.blocks.size(); ++place) {
      const Block& block = code.blocks[place];
      const size_t size = block.instructions.size();
      marks[place].resize(size);
      bool open = entered[place];
      for (size_t step = 0; step < size; ++step) {
        const size_t index = forward ? step : size - 1 - step;
        open = open || block.instructions[index].is_among(opening);
        marks[place][index] = open;
        open = open && !block.instructions[index].is_among(closing);
      }
      changed |= open != left[place];
      left[place] = open;
      for (const int number : block.successors) {
        const auto [from, to] =
            forward ? std::pair(place, places[number]) : std::pair(places[number], place);
        if (left[from] && !entered[to]) changed = entered[to] = true;
      }
    }
  }
  return marks;
}

}  // namespace

unsigned replaced_by(unsigned written, const Target& target) {
  constexpr unsigned kClearingBits = 32;
  const unsigned whole = target.whole(written);
  if (whole == written) return written;
  const unsigned part = target.info.getSubRegIndex(whole, written);
  return target.info.getSubRegIdxSize(part) == kClearingBits ? whole : written;
}

Liveness::Liveness(const Code& code, std::optional<Units> kept)
    : code_(code),
      kept_(std::move(kept)),
      places_(code.places()),
      entries_(code.blocks.size(), code.target->no_units()) {
  if (kept_) code.target->remove(*kept_, code.target->link);
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t place = code.blocks.size(); place-- > 0;) {
      Units live = at_end_of(code.blocks[place]);
      for (const Instruction& instruction : llvm::reverse(code.blocks[place].instructions))
        step_back(instruction, live);
      changed |= live != entries_[place];
      entries_[place] = std::move(live);
    }
  }
}

std::vector<Units> Liveness::through(size_t place) const {
  const Block& block = code_.blocks[place];
  std::vector<Units> all(block.instructions.size() + 1);
  Units live = all.back() = at_end_of(block);
  for (size_t index = block.instructions.size(); index-- > 0;) {
    step_back(block.instructions[index], live);
    all[index] = live;
  }
  return all;
}

Units Liveness::at_end_of(const Block& block) const {
  Units live = code_.target->no_units();
  for (const int number : block.successors) live |= entries_[places_[number]];
  return live;
}

void Liveness::step_back(const Instruction& instruction, Units& live) const {
  // It is no code, though it claims to write a register.
  if (instruction.opcode() == llvm::TargetOpcode::KILL) return;
  const Target& target = *code_.target;
  const bool sets_counter = llvm::any_of(instruction.operands, [&](const Operand& operand) {
    return operand.writes() && operand.reg() == target.program_counter;
  });
  Units after_exit;
  if (kept_ && instruction.is_return()) {
    after_exit = *kept_;
    for (const unsigned result : target.results) target.add(after_exit, result);
    if (!sets_counter && !instruction.goes_to(kRestoreHelper)) target.add(after_exit, target.link);
  }
  // Some paths do not come to an instruction with a condition, or to one after a branch.
  const bool is_sure = !instruction.is_predicated && !instruction.description->isTerminator();
  for (const Operand& operand : instruction.operands) {
    if (operand.kind == Operand::Kind::kMask && is_sure) live &= operand.preserved();
    if (!operand.writes()) continue;
    if (is_sure) target.remove(live, replaced_by(operand.physical(), target));
    if (!after_exit.empty()) target.remove(after_exit, operand.physical());
  }
  live |= after_exit;
  if (kept_ && instruction.is_call() && !instruction.is_return()) live |= *kept_;
  if (kept_ && instruction.goes_to(kSaveHelper)) target.add(live, target.link);
  for (const Operand& operand : instruction.operands) {
    if (operand.reads()) target.add(live, operand.physical());
  }
}

std::vector<std::vector<bool>> atomic_sequences(const Code& code) {
  const Rules& rules = code.target->rules;
  if (llvm::none_of(code.blocks, [&](const Block& block) {
        return llvm::any_of(block.instructions, [&](const Instruction& instruction) {
          return instruction.description->mayLoad() && instruction.is_among(rules.atomic_loads);
        });
      }))
    return {};
  Marks after_load = spread(code, true, rules.atomic_loads, rules.atomic_stores);
  const Marks before_store = spread(code, false, rules.atomic_stores, rules.atomic_loads);
  for (size_t place = 0; place < after_load.size(); ++place) {
    for (size_t index = 0; index < after_load[place].size(); ++index)
      after_load[place][index] = after_load[place][index] && before_store[place][index];
  }
  return after_load;
}

}  // namespace optswarm::proof
