#include "machine/runs.h"

#include <llvm/ADT/Sequence.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>

#include <bit>

#include "machine/debug_info.h"

namespace optswarm::machine {
namespace {

using Steps = Run::Steps;
using Place = llvm::MachineBasicBlock::iterator;

constexpr Steps only(int step) { return Steps{1} << step; }

template <class Visit>
void for_each(Steps some, const Visit& visit) {
  for (; some != 0; some &= some - 1) visit(std::countr_zero(some));
}

bool is_idiom(const Unit& unit) { return unit.first != unit.last; }

/// An Idiom only sets one register.
Effect effect_of(const Unit& unit, const RegisterFile& file) {
  if (!is_idiom(unit)) return file.effect_of(*unit.first);
  return {.writes = file.set_of(unit.pop().getOperand(0).getReg())};
}

/// Whether the operand could name another register. A list of registers has to ascend.
bool is_free(const llvm::MachineInstr& instruction, const llvm::MachineOperand& operand) {
  const llvm::MCInstrDesc& description = instruction.getDesc();
  if (description.isVariadic()) return false;
  if (!operand.isImplicit()) return true;
  // LLVM adds the whole of a register to what touches a part of it.
  const llvm::TargetRegisterInfo& info = *instruction.getMF()->getSubtarget().getRegisterInfo();
  const auto overlaps = [&](llvm::Register one) { return info.regsOverlap(one, operand.getReg()); };
  return llvm::none_of(description.implicit_uses(), overlaps) &&
         llvm::none_of(description.implicit_defs(), overlaps) &&
         llvm::any_of(instruction.explicit_operands(), [&](const llvm::MachineOperand& named) {
           return named.isReg() && named.getReg() && overlaps(named.getReg());
         });
}

/// Whether its results may not share a register with what it reads, or with each other.
bool writes_early(const llvm::MachineInstr& instruction) {
  return instruction.getDesc().getNumDefs() > 1 + (instruction.hasOptionalDef() ? 1 : 0) ||
         (instruction.mayLoadOrStore() && instruction.getDesc().getNumDefs() > 1) ||
         llvm::any_of(instruction.all_defs(), std::mem_fn(&llvm::MachineOperand::isEarlyClobber));
}

}  // namespace

bool is_movable(const Unit& unit) {
  if (unit.role != Unit::Role::kPlain || unit.moves_stack) return false;
  return !architecture_of(*unit.first->getMF()).has_hidden_state(*unit.first) &&
         !unit.first->mayRaiseFPException() &&
         !unit.first->getFlag(llvm::MachineInstr::FrameSetup) &&
         !unit.first->getFlag(llvm::MachineInstr::FrameDestroy);
}

void move_down(const Unit& unit, Place to) {
  llvm::MachineBasicBlock& block = *unit.first->getParent();
  // This may replace what follows the unit, so it has to come first.
  const Place before = delay_variables(unit, to);
  block.splice(before, &block, unit.first, std::next(Place(unit.last)));
  // Its operands may no longer be marked as the last use of their registers.
  block.getParent()->getRegInfo().invalidateLiveness();
}

Run::Run(std::span<const Unit> units, bool has_end, const RegisterFile& file,
         const LiveRegisters& live)
    : file_(file),
      has_end_(has_end),
      live_out_(has_end ? live.before(*units.back().first) : live.after(*units.back().last)),
      live_at_last_(live.after(*units.back().last)),
      untouchable_(live.untouchable()),
      preserved_(live.preserved() | live.untouchable()) {
  for (const Unit& unit : units) {
    order_.push_back(steps_.size());
    steps_.push_back({.unit = unit, .group = only(order_.back())});
  }
  find_webs();
  find_dependencies();
}

void Run::find_webs() {
  std::array<int, kGeneralRegisters> current{};
  current.fill(kNoWeb);
  const auto open = [&](int number, bool comes_in) {
    current.at(number) = static_cast<int>(webs_.size());
    webs_.push_back({.comes_in = comes_in, .is_fixed = comes_in || (untouchable_ >> number & 1)});
    homes_.push_back(static_cast<int8_t>(number));
  };
  for (const int number : llvm::seq<int>(std::ssize(steps_) - (has_end_ ? 1 : 0))) {
    Step& step = steps_[number];
    const llvm::MachineInstr& instruction = step.unit.pop();
    step.webs.assign(instruction.getNumOperands(), kNoWeb);
    const auto join = [&](const llvm::MachineOperand& operand, bool is_new) {
      const int plain = file_.number_of(operand.getReg());
      for_each(file_.set_of(operand.getReg()) & kAllGeneral, [&](int one) {
        if (is_new || current.at(one) == kNoWeb) open(one, /*comes_in=*/!is_new);
        Web& web = webs_[current.at(one)];
        web.steps |= only(number);
        web.is_fixed |= plain < 0 || is_idiom(step.unit) || !is_free(instruction, operand);
      });
      if (plain >= 0) step.webs[operand.getOperandNo()] = current.at(plain);
    };
    // What it reads of a register that it also writes belongs to the earlier value, unless the
    // instruction has one field for both.
    RegisterSet written = 0;
    for (const llvm::MachineOperand& operand : instruction.all_defs())
      written |=
          operand.isTied() || file_.writes_part(operand) ? file_.set_of(operand.getReg()) : 0;
    for (const llvm::MachineOperand& operand : instruction.all_uses()) join(operand, false);
    for (const llvm::MachineOperand& operand : instruction.all_defs()) {
      join(operand, (written & file_.set_of(operand.getReg())) == 0);
      written |= file_.set_of(operand.getReg());
    }
  }
  for_each((live_out_ | untouchable_) & kAllGeneral, [&](int number) {
    if (current.at(number) == kNoWeb || (untouchable_ >> number & 1) != 0)
      passing_ |= RegisterSet{1} << number;
    if (current.at(number) != kNoWeb)
      webs_[current.at(number)].goes_out = webs_[current.at(number)].is_fixed = true;
  });
}

void Run::find_dependencies() {
  struct Access {
    Effect effect;
    /// Flags that it writes and nothing reads.
    RegisterSet wasted = 0;
    bool stores = false;
    bool uses_memory = false;
  };
  std::vector<Access> all(order_.size());
  RegisterSet live = live_out_;
  for (size_t place = order_.size() - (has_end_ ? 1 : 0); place-- > 0;) {
    const Unit& unit = steps_[order_[place]].unit;
    const Effect effect = effect_of(unit, file_);
    const bool stores =
        !is_idiom(unit) && (unit.first->mayStore() || unit.first->hasOrderedMemoryRef());
    all[place] = {effect, effect.writes & ~live & kConditionFlags, stores,
                  stores || (!is_idiom(unit) && unit.first->mayLoad())};
    live = (live & ~effect.writes) | effect.reads;
  }
  const auto conflict = [](const Access& a, const Access& b) {
    return (a.stores && b.uses_memory) || (a.uses_memory && b.stores) ||
           ((a.effect.writes & b.effect.reads) | (a.effect.reads & b.effect.writes) |
            (a.effect.writes & b.effect.writes & ~(a.wasted & b.wasted))) != 0;
  };
  for (Step& step : steps_) step.earlier = step.later = 0;
  // The steps of a group follow each other, and count as one.
  for (size_t begin = 0, end = 0; begin < order_.size(); begin = end) {
    const Steps group = steps_[order_[begin]].group;
    end = begin + std::popcount(group);
    Steps earlier = 0;
    for (size_t place = begin; place < end; ++place) {
      for (size_t other = 0; other < begin; ++other) {
        const Step& one = steps_[order_[other]];
        if ((has_end_ && place + 1 == order_.size()) || conflict(all[other], all[place]))
          earlier |= one.group | one.earlier;
      }
    }
    for_each(group, [&](int step) { steps_[step].earlier = earlier; });
    for_each(earlier, [&](int step) { steps_[step].later |= group; });
  }
}

bool Run::can_follow(Steps some, int next) const {
  Steps later = 0;
  for_each(some, [&](int step) { later |= steps_[step].later; });
  return ((only(next) | steps_[next].later) & some) == 0 &&
         (later & steps_[next].earlier & ~some) == 0 && !is_locked(only(next));
}

std::optional<Run::Order> Run::gathered(std::span<const uint8_t> chosen) const {
  Steps some = 0;
  Steps later = 0;
  for (const int step : chosen) {
    if (!can_follow(some, step)) return std::nullopt;
    some |= only(step);
    later |= steps_[step].later;
  }
  Order order;
  Steps waiting = some;
  Steps placed = some;
  for (const uint8_t step : order_) {
    if (waiting != 0 && ((later | some) & only(step)) == 0) {
      order.push_back(step);
      placed |= only(step);
    }
    waiting &= ~only(step);
  }
  llvm::append_range(order, chosen);
  llvm::copy_if(order_, std::back_inserter(order),
                [&](uint8_t step) { return (placed & only(step)) == 0; });
  return order;
}

RegisterSet Run::live_after(const Order& order, int step) const {
  if (has_end_ && order.back() == step) return live_at_last_;
  RegisterSet live = live_out_;
  for (size_t place = order.size() - (has_end_ ? 2 : 1); order[place] != step; --place) {
    const Effect effect = effect_of(steps_[order[place]].unit, file_);
    live = (live & ~effect.writes) | effect.reads;
  }
  return live | untouchable_;
}

/// Returns false if a register has no such part.
bool Run::put_in(int step, const Homes& homes) const {
  llvm::MachineInstr& instruction = steps_[step].unit.pop();
  bool exists = true;
  for (const auto [operand, web] : llvm::zip(instruction.operands(), steps_[step].webs)) {
    if (web == kNoWeb || file_.number_of(operand.getReg()) == homes[web]) continue;
    const llvm::MCRegister other = file_.sibling(operand.getReg(), homes[web]);
    if (other) operand.setReg(other);
    exists &= other.isValid();
  }
  return exists;
}

bool Run::suits(int step, const Homes& homes, int most_bytes, const Sizes& sizes) const {
  const llvm::MachineInstr& instruction = steps_[step].unit.pop();
  const llvm::TargetSubtargetInfo& target = instruction.getMF()->getSubtarget();
  bool fits = put_in(step, homes);
  for (const auto [operand, web] : llvm::zip(instruction.explicit_operands(), steps_[step].webs)) {
    if (!fits || web == kNoWeb || homes[web] == homes_[web]) continue;
    const llvm::TargetRegisterClass* allowed = instruction.getRegClassConstraint(
        operand.getOperandNo(), target.getInstrInfo(), target.getRegisterInfo());
    fits = allowed != nullptr && allowed->contains(operand.getReg());
  }
  fits = fits && (most_bytes == INT_MAX || sizes.bytes(instruction) <= most_bytes);
  return put_in(step, homes_) && fits;
}

std::optional<Run::Homes> Run::granted(const Order& order, Steps chosen,
                                       std::span<const std::pair<int, int>> wishes,
                                       const Sizes& sizes) const {
  Homes homes = homes_;
  llvm::SmallVector<int> moved;
  for (const auto& [web, number] : wishes) {
    if (homes[web] == number) continue;
    if (webs_[web].is_fixed || (passing_ >> number & 1) != 0) return std::nullopt;
    homes[web] = static_cast<int8_t>(number);
    moved.push_back(web);
  }
  if (moved.empty()) return homes;
  // An instruction reads at twice its place, and writes one later.
  llvm::SmallVector<std::pair<int, int>, kLongest> spans(webs_.size(), {INT_MAX, INT_MIN});
  for (const auto [place, step] : llvm::enumerate(order)) {
    const llvm::MachineInstr& instruction = steps_[step].unit.pop();
    const auto mark = [&](int web, size_t time) {
      spans[web] = {std::min<int>(spans[web].first, time), std::max<int>(spans[web].second, time)};
    };
    for (const int web : llvm::seq<int>(std::ssize(webs_))) {
      if ((webs_[web].steps & only(step)) == 0) continue;
      const bool is_first = spans[web].first == INT_MAX && !webs_[web].comes_in;
      if (!is_first || writes_early(instruction)) mark(web, 2 * place);
      const auto writes = [&](const llvm::MachineOperand& one) {
        const int own = steps_[step].webs[one.getOperandNo()];
        return own == web || (own == kNoWeb && (file_.set_of(one.getReg()) >> homes_[web] & 1));
      };
      if (llvm::any_of(instruction.all_defs(), writes)) mark(web, 2 * place + 1);
    }
  }
  for (const auto [span, web] : llvm::zip(spans, webs_))
    span = {web.comes_in ? INT_MIN : span.first, web.goes_out ? INT_MAX : span.second};
  const auto meet = [&](int a, int b) {
    return a != b && spans[a].first <= spans[b].second && spans[b].first <= spans[a].second;
  };
  RegisterSet vacated = 0;
  for (const int web : moved) vacated |= RegisterSet{1} << homes_[web];
  // A web that is in the way goes to a register that one has left, or else to any.
  for (const int other : llvm::seq<int>(std::ssize(webs_))) {
    if (llvm::none_of(moved,
                      [&](int web) { return homes[web] == homes[other] && meet(web, other); }))
      continue;
    if (webs_[other].is_fixed || llvm::is_contained(llvm::make_first_range(wishes), other))
      return std::nullopt;
    RegisterSet free = kAllGeneral & ~passing_;
    for (const int web : llvm::seq<int>(std::ssize(webs_)))
      free &= meet(web, other) ? ~(RegisterSet{1} << homes[web]) : kAllGeneral;
    if (free == 0) return std::nullopt;
    homes[other] =
        static_cast<int8_t>(std::countr_zero((free & vacated) != 0 ? free & vacated : free));
  }
  Steps touched = 0;
  for (const auto [web, was, now] : llvm::zip(webs_, homes_, homes))
    touched |= was != now ? web.steps : 0;
  bool fits = true;
  for_each(touched, [&](int step) {
    fits =
        fits &&
        suits(step, homes,
              (chosen & only(step)) != 0 ? INT_MAX : sizes.bytes(steps_[step].unit.pop()), sizes);
  });
  return fits ? std::optional(homes) : std::nullopt;
}

void Run::reorder(const Order& order) {
  if (order == order_) return;
  // From the end on, each moves down past those that it is to follow.
  for (size_t place = order.size(); place-- > 0;) {
    if (order_[place] == order[place]) continue;
    move_down(steps_[order[place]].unit, std::next(Place(steps_[order_[place]].unit.last)));
    auto* old = llvm::find(order_, order[place]);
    std::rotate(old, old + 1, order_.begin() + place + 1);
  }
  find_dependencies();
}

/// From a web's first write to its last use, a variable in its old or its new register is nowhere.
void Run::forget_variables_of(int web, RegisterSet changed) const {
  const auto has_it = [&](uint8_t step) { return (webs_[web].steps & only(step)) != 0; };
  forget_variables(steps_[*llvm::find_if(order_, has_it)].unit.last,
                   steps_[*llvm::find_if(llvm::reverse(order_), has_it)].unit.last, file_, changed);
}

RegisterSet Run::rename(const Homes& homes) {
  RegisterSet changed = 0;
  Steps touched = 0;
  for (const int web : llvm::seq<int>(std::ssize(webs_))) {
    if (homes[web] == homes_[web]) continue;
    const RegisterSet both = RegisterSet{1} << homes[web] | RegisterSet{1} << homes_[web];
    forget_variables_of(web, both);
    changed |= both;
    touched |= webs_[web].steps;
  }
  if (touched == 0) return 0;
  steps_[0].unit.first->getMF()->getRegInfo().invalidateLiveness();
  for_each(touched, [&](int step) { (void)put_in(step, homes); });
  homes_ = homes;
  find_dependencies();
  return changed;
}

void Run::lock(Steps some) {
  locked_ |= some;
  for_each(some, [&](int step) { steps_[step].group = some; });
  for (Web& web : webs_) web.is_fixed |= (web.steps & some) != 0;
  find_dependencies();
}

}  // namespace optswarm::machine
