#include "machine/windows.h"

#include "machine/atomic_loops.h"

namespace optswarm::machine {
namespace {

/// How far the next instruction of a window may lie from the one before.
constexpr int kReach = 6;

bool is_branch(const Unit& unit) {
  return unit.first != nullptr && unit.first->isConditionalBranch() &&
         !unit.first->isIndirectBranch();
}

/// A comparison stays out of stubs if LLVM may yet merge it with its branch.
bool is_comparison(const Unit& unit) {
  return unit.first != nullptr && unit.first->isCompare() && !unit.first->mayRaiseFPException() &&
         !unit.first->hasUnmodeledSideEffects() &&
         !unit.first->getFlag(llvm::MachineInstr::FrameSetup) &&
         !unit.first->getMF()->getSubtarget().getInstrInfo()->isPredicated(*unit.first);
}

}  // namespace

Windows::Windows(const Functions& functions)
    : set(*rules::instruction_set_named(rule_set_of(*functions.front()))),
      file(*functions.front()),
      encoder(*functions.front()) {
  for (llvm::MachineFunction* function : functions) {
    if (!can_outline(*function) || rule_set_of(*function) != llvm::StringRef(set.name)) continue;
    const Text text = text_of({function});
    const LiveRegisters live(*function, file);
    const Blocks atomic = blocks_of_atomic_loops(*function);
    const std::span<const Unit> all = text.units;
    for (size_t start = 0, end = 0; end < all.size(); ++end) {
      const bool may_move =
          is_movable(all[end]) ||
          (is_comparison(all[end]) && is_branch(all[end + 1]) && instance_of(all[end]));
      if (may_move && end - start + 1 < Run::kLongest) continue;
      const bool has_end = is_branch(all[end]);
      const auto units = all.subspan(start, end - start + (has_end ? 1 : 0));
      start = end + 1;
      if (!units.empty() && !atomic.contains(units[0].first->getParent()))
        add_run(units, has_end, live);
    }
  }
}

std::optional<rules::Instance> Windows::instance_of(const Unit& unit) {
  const llvm::MachineInstr& instruction = *unit.first;
  if (instruction.hasOrderedMemoryRef() || instruction.getPreInstrSymbol() != nullptr ||
      instruction.getPostInstrSymbol() != nullptr)
    return std::nullopt;
  const std::optional<uint32_t> code = encoder.encode(instruction);
  if (!code) return std::nullopt;
  const auto [entry, fresh] = decoded_.try_emplace(*code);
  if (fresh) entry->second = set.decode(*code);
  return entry->second;
}

void Windows::add_run(std::span<const Unit> units, bool has_end, const LiveRegisters& live) {
  runs.emplace_back(units, has_end, file, live);
  llvm::transform(units, std::back_inserter(instances_.emplace_back()),
                  [&](const Unit& unit) { return instance_of(unit); });
}

void Windows::for_each(size_t run, int first, llvm::function_ref<bool(const Choice&)> visit) const {
  const std::optional<rules::Instance>& instance = instances_[run][first];
  if (!instance || !runs[run].can_follow(0, first)) return;
  const Choice choice{run, {static_cast<uint8_t>(first)}, Run::Steps{1} << first, {*instance}};
  if (visit(choice))
    extend(choice, file.effect_of(*runs[run].steps()[first].unit.first).writes, visit);
}

void Windows::extend(const Choice& choice, RegisterSet written,
                     llvm::function_ref<bool(const Choice&)> visit) const {
  if (choice.steps.size() == rules::kLongestWindow) return;
  const Run& run = runs[choice.run];
  const int last = choice.steps.back();
  for (int next = last + 1; next < std::ssize(run.steps()) && next <= last + kReach; ++next) {
    const std::optional<rules::Instance>& instance = instances_[choice.run][next];
    const llvm::MachineInstr& instruction = *run.steps()[next].unit.first;
    const Effect effect = file.effect_of(instruction);
    if (!instance || (next != last + 1 && (effect.reads & written) == 0) ||
        !run.can_follow(choice.set, next))
      continue;
    Choice longer = choice;
    longer.steps.push_back(next);
    longer.set |= Run::Steps{1} << next;
    longer.code.push_back(*instance);
    if (visit(longer)) extend(longer, written | effect.writes, visit);
  }
}

rules::Window Windows::window_of(const Choice& choice, const Run::Order& order) const {
  rules::Window window{&set, choice.code};
  const RegisterSet live = runs[choice.run].live_after(order, choice.steps.back());
  for (const int64_t number : window.registers()) window.dead |= ~live & RegisterSet{1} << number;
  if ((live & kConditionFlags) == 0) window.dead |= set.flags();
  return window;
}

}  // namespace optswarm::machine
