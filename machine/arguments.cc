#include "machine/arguments.h"

#include <llvm/CodeGen/TargetRegisterInfo.h>

#include <algorithm>
#include <map>
#include <span>

#include "machine/runs.h"

namespace optswarm::machine {
namespace {

constexpr size_t kMostBeforeCall = 10;

bool writes_memory(const Unit& unit) {
  return unit.first == unit.last && (unit.first->mayStore() || unit.first->hasOrderedMemoryRef());
}

bool uses_memory(const Unit& unit) {
  return unit.first == unit.last && unit.first->mayLoadOrStore();
}

/// Whether `earlier` has to stay before `later`.
bool conflict(const Unit& earlier, const Unit& later) {
  if ((writes_memory(earlier) && uses_memory(later)) ||
      (uses_memory(earlier) && writes_memory(later)))
    return true;
  const llvm::TargetRegisterInfo& info = *earlier.first->getMF()->getSubtarget().getRegisterInfo();
  // An Idiom only sets one register.
  const auto operands = [](const Unit& unit) {
    if (unit.first == unit.last) return unit.first->operands();
    return unit.pop().defs();
  };
  for (const llvm::MachineOperand& one : operands(earlier)) {
    for (const llvm::MachineOperand& other : operands(later)) {
      if (!one.isReg() || !other.isReg() || !one.getReg() || !other.getReg()) continue;
      if ((one.isDef() || other.isDef()) && !(one.isDead() && other.isDead()) &&
          info.regsOverlap(one.getReg(), other.getReg()))
        return true;
    }
  }
  return false;
}

/// The units before one call that are still to be placed, and the first that has been.
struct Window {
  std::vector<const Unit*> open;
  llvm::MachineInstr* placed;

  /// Those that could come last.
  [[nodiscard]] std::vector<const Unit*> free() const {
    std::vector<const Unit*> units;
    for (auto unit = open.begin(); unit != open.end(); ++unit) {
      if (std::none_of(unit + 1, open.end(),
                       [&](const Unit* later) { return conflict(**unit, *later); }))
        units.push_back(*unit);
    }
    return units;
  }

  /// Places a free unit with this token, if it has one.
  bool place(uint32_t token) {
    const std::vector<const Unit*> units = free();
    const auto found = std::ranges::find(units, token, &Unit::token);
    if (found == units.end()) return false;
    const Unit& unit = **found;
    if (&unit != open.back()) move_down(unit, *placed);
    placed = unit.first;
    std::erase(open, &unit);
    return true;
  }
};

/// These windows end alike so far.
void line_up(std::vector<Window> windows) {
  while (windows.size() > 1) {
    // By token: how many could end with it, and its bytes.
    std::map<uint32_t, std::pair<int, int>> votes;
    for (const Window& window : windows) {
      for (const Unit* unit : window.free())
        votes[unit->token] = {votes[unit->token].first + 1, unit->bytes};
    }
    const auto most =
        std::ranges::max_element(votes, {}, [](const auto& one) { return one.second; });
    if (most == votes.end() || most->second.first < 2) return;
    std::vector<Window> alike;
    std::vector<Window> rest;
    for (Window& window : windows)
      (window.place(most->first) ? alike : rest).push_back(std::move(window));
    line_up(std::move(alike));
    windows = std::move(rest);
  }
}

}  // namespace

void line_up_arguments(const Functions& functions) {
  const Text text = text_of(functions);
  std::map<uint32_t, std::vector<Window>> by_callee;
  std::vector<const Unit*> run;
  for (const Unit& unit : text.units) {
    if (unit.role == Unit::Role::kCall) by_callee[unit.token].push_back({run, unit.first});
    if (run.size() == kMostBeforeCall) run.erase(run.begin());
    run.push_back(&unit);
    if (!is_movable(unit)) run.clear();
  }
  for (auto& [callee, windows] : by_callee) line_up(std::move(windows));
}

}  // namespace optswarm::machine
