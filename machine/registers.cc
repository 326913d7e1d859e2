#include "machine/registers.h"

#include <llvm/CodeGen/MachineRegisterInfo.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "machine/arch/architecture.h"
#include "search/rng.h"

namespace optswarm::machine {
namespace {

using Needs = ShortForm::Needs;
/// A set of general registers, by their numbers in machine code.
using Colours = uint32_t;
constexpr int kColours = 32;

/// Costs are in quarters of a byte.
constexpr int kByte = 4;
constexpr int kMovesPerValue = 40;
/// A bound on the work, in neighbours and instructions looked at.
constexpr int64_t kMostWork = 20'000'000;
/// How much worse a choice may be taken at first.
constexpr double kTemperature = 0.5 * kByte;

/// Simulated annealing. A move swaps two registers in all the values that are linked by living at
/// once in those two (a Kempe chain), so every state is a valid allocation.
class Colouring {
 public:
  Colouring(llvm::MachineFunction& function, llvm::LiveIntervals& intervals, llvm::VirtRegMap& map,
            llvm::LiveRegMatrix& matrix)
      : function_(function),
        info_(*function.getSubtarget().getRegisterInfo()),
        architecture_(architecture_of(function)),
        general_(architecture_.general_registers()),
        intervals_(intervals),
        map_(map),
        matrix_(matrix) {
    find_colours();
    find_values();
    find_neighbours();
    find_terms();
  }

  void run() {
    anneal();
    for (size_t i = 0; i < values_.size(); ++i)
      matrix_.assign(*values_[i].interval, values_[i].registers.at(colours_[i]));
  }

 private:
  struct Value {
    const llvm::LiveInterval* interval;
    /// By colour, for those that are allowed.
    std::array<llvm::MCPhysReg, kColours> registers{};
    Colours allowed = 0;
    std::vector<int> neighbours{};
    std::vector<int> terms{};
  };
  /// A ShortForm whose registers are places in colours_.
  struct Term {
    ShortForm form;
    std::array<int, 3> operands{-1, -1, -1};
  };

  /// Only a general register, or its lowest part, has a colour.
  void find_colours() {
    const llvm::TargetRegisterClass* all = *llvm::find_if(info_.regclasses(), [&](const auto* one) {
      return info_.getRegClassName(one) == general_.class_name;
    });
    for (const llvm::MCPhysReg whole : *all) {
      const int colour = info_.getEncodingValue(whole);
      if (function_.getRegInfo().isReserved(whole)) continue;
      for (const auto part : info_.subregs_inclusive(whole)) {
        if (info_.getEncodingValue(part) == colour) colour_of_[part] = colour;
      }
      short_ |= general_.short_ones & Colours{1} << colour;
    }
    for (const auto* saved = function_.getRegInfo().getCalleeSavedRegs(); *saved != 0; ++saved) {
      if (colour_of_.contains(*saved) && !matrix_.isPhysRegUsed(*saved))
        unsaved_ |= Colours{1} << colour_of_[*saved];
    }
  }

  void find_values() {
    const llvm::MachineRegisterInfo& registers = function_.getRegInfo();
    for (unsigned index = 0; index < registers.getNumVirtRegs(); ++index) {
      const llvm::Register value = llvm::Register::index2VirtReg(index);
      if (registers.reg_nodbg_empty(value) || !map_.hasPhys(value) ||
          !colour_of_.contains(map_.getPhys(value)) || intervals_.getInterval(value).empty())
        continue;
      places_[value] = static_cast<int>(values_.size());
      colours_.push_back(colour_of_[map_.getPhys(value)]);
      Value& added = values_.emplace_back(Value{&intervals_.getInterval(value)});
      added.registers.at(colours_.back()) = map_.getPhys(value);
      added.allowed = Colours{1} << colours_.back();
    }
    // With all of them taken out, the matrix tells what else stands in a value's way.
    take_out_values();
    for (Value& value : values_) {
      for (const llvm::MCPhysReg one :
           registers.getRegClass(value.interval->reg())->getRawAllocationOrder(function_)) {
        const auto colour = colour_of_.find(one);
        if (colour == colour_of_.end() || ((unsaved_ | value.allowed) >> colour->second & 1) != 0 ||
            matrix_.checkInterference(*value.interval, one) != llvm::LiveRegMatrix::IK_Free)
          continue;
        value.registers.at(colour->second) = one;
        value.allowed |= Colours{1} << colour->second;
      }
    }
    for (int colour = 0; colour < kColours; ++colour) colours_.push_back(colour);
  }

  /// LLVM's last step in spilling splits intervals and does not tell the matrix, where `unassign`
  /// would then crash. So the matrix is filled anew with all else.
  void take_out_values() {
    for (unsigned unit = 0; unit < info_.getNumRegUnits(); ++unit)
      matrix_.getLiveUnions()[unit].clear();
    matrix_.invalidateVirtRegs();
    const llvm::MachineRegisterInfo& registers = function_.getRegInfo();
    for (unsigned index = 0; index < registers.getNumVirtRegs(); ++index) {
      const llvm::Register value = llvm::Register::index2VirtReg(index);
      if (registers.reg_nodbg_empty(value) || !map_.hasPhys(value)) continue;
      const llvm::MCRegister home = map_.getPhys(value);
      map_.clearVirt(value);
      if (!places_.contains(value)) matrix_.assign(intervals_.getInterval(value), home);
    }
  }

  void find_neighbours() {
    struct Span {
      llvm::SlotIndex start;
      llvm::SlotIndex end;
      int value;
    };
    std::vector<Span> spans;
    for (int value = 0; value < std::ssize(values_); ++value) {
      for (const auto& segment : *values_[value].interval)
        spans.push_back({segment.start, segment.end, value});
    }
    llvm::sort(spans, [](const Span& a, const Span& b) { return a.start < b.start; });
    std::vector<Span> open;
    for (const Span& span : spans) {
      std::erase_if(open, [&](const Span& other) { return other.end <= span.start; });
      for (const Span& other : open) {
        values_[span.value].neighbours.push_back(other.value);
        values_[other.value].neighbours.push_back(span.value);
      }
      open.push_back(span);
    }
    for (Value& value : values_) {
      llvm::sort(value.neighbours);
      value.neighbours.erase(llvm::unique(value.neighbours), value.neighbours.end());
    }
  }

  /// The place in colours_ of what a register will be, or -1.
  [[nodiscard]] int place_of(llvm::Register one) const {
    if (const auto place = places_.find(one); place != places_.end()) return place->second;
    const auto colour = one.isPhysical() ? colour_of_.find(one) : colour_of_.end();
    return colour != colour_of_.end() ? static_cast<int>(values_.size()) + colour->second : -1;
  }

  void find_terms() {
    for (const llvm::MachineBasicBlock& block : function_) {
      for (const llvm::MachineInstr& instruction : block) {
        const std::optional<ShortForm> form = architecture_.short_form(instruction);
        if (!form) continue;
        Term term{*form};
        term.form.bytes *= kByte;
        std::ranges::transform(form->registers, term.operands.begin(),
                               [&](llvm::Register one) { return place_of(one); });
        add(term);
        if (instruction.isCopy()) add_hint(term.operands[0], term.operands[1]);
      }
    }
  }

  void add(const Term& term) {
    if (term.operands[0] < 0) return;
    for (const int operand : term.operands) {
      if (operand >= 0 && operand < std::ssize(values_))
        values_[operand].terms.push_back(static_cast<int>(terms_.size()));
    }
    terms_.push_back(term);
  }

  /// A value that is kept across calls, and passed in an argument's register, has a usual place.
  void add_hint(int argument, int value) {
    const int fixed = static_cast<int>(values_.size());
    if (value < 0 || value >= fixed) return;
    for (const auto& [passed, usual, weight] : general_.hints) {
      if (argument == fixed + passed && (values_[value].allowed >> passed & 1) == 0)
        add({{.needs = Needs::kSame, .bytes = weight}, {value, fixed + usual, -1}});
    }
  }

  [[nodiscard]] int cost(const Term& term) const {
    const auto is_first = [&](int operand) {
      return operand >= 0 && colours_[operand] == colours_[term.operands[0]];
    };
    const bool same =
        is_first(term.operands[1]) || (term.form.commutes && is_first(term.operands[2]));
    const bool low = std::ranges::all_of(
        term.operands, [&](int one) { return one < 0 || (short_ >> colours_[one] & 1) != 0; });
    const Needs needs = term.form.needs;
    const bool holds = needs == Needs::kShort  ? low
                       : needs == Needs::kSame ? same
                       : needs == Needs::kBoth ? low && same
                                               : low || same;
    return holds ? 0 : term.form.bytes;
  }

  /// The values that must swap with `first` if it takes the other colour; none if one may not.
  void gather(int first, int other) {
    const Colours both = Colours{1} << colours_[first] | Colours{1} << other;
    chain_.assign(1, first);
    value_seen_[first] = ++visit_;
    for (size_t i = 0; i < chain_.size(); ++i) {
      const Value& value = values_[chain_[i]];
      if ((value.allowed & both) != both) return chain_.clear();
      work_ += std::ssize(value.neighbours) + std::ssize(value.terms);
      for (const int next : value.neighbours) {
        if ((both >> colours_[next] & 1) != 0 && std::exchange(value_seen_[next], visit_) != visit_)
          chain_.push_back(next);
      }
    }
  }

  [[nodiscard]] int chain_cost() {
    ++visit_;
    int bytes = dear_values_ > 0 ? general_.dear_bytes * kByte : 0;
    for (const int value : chain_) {
      for (const int term : values_[value].terms)
        bytes += std::exchange(term_seen_[term], visit_) != visit_ ? cost(terms_[term]) : 0;
    }
    return bytes;
  }

  void swap_chain(int colour_sum) {
    for (const int value : chain_) {
      dear_values_ -= static_cast<int>(general_.dear_to_save >> colours_[value] & 1);
      colours_[value] = colour_sum - colours_[value];
      dear_values_ += static_cast<int>(general_.dear_to_save >> colours_[value] & 1);
    }
  }

  void anneal() {
    value_seen_.resize(values_.size());
    term_seen_.resize(terms_.size());
    for (size_t i = 0; i < values_.size(); ++i)
      dear_values_ += static_cast<int>(general_.dear_to_save >> colours_[i] & 1);
    std::vector<int> best = first_colours_ = colours_;
    int over_best = 0;
    Rng rng(0, 0);
    const int64_t moves = kMovesPerValue * std::ssize(values_);
    for (int64_t move = 0; move < moves && work_ < kMostWork; ++move) {
      const int value = rng.below(std::ssize(values_));
      Colours others = values_[value].allowed & ~(Colours{1} << colours_[value]);
      if (others == 0) continue;
      for (int skip = rng.below(std::popcount(others)); skip > 0; --skip) others &= others - 1;
      const int sum = colours_[value] + std::countr_zero(others);
      gather(value, std::countr_zero(others));
      if (chain_.empty()) continue;
      const int before = chain_cost();
      swap_chain(sum);
      const int change = chain_cost() - before;
      const double done = std::max(1.0 * move / moves, 1.0 * work_ / kMostWork);
      if (change > 0 && change > -kTemperature * (1 - done) * std::log(1 - rng.unit())) {
        swap_chain(sum);
        continue;
      }
      over_best += change;
      if (over_best < 0) {
        over_best = 0;
        best = colours_;
      }
    }
    colours_ = best;
    keep_what_costs_nothing();
  }

  /// Later passes find more to merge in the allocator's choice, which prefers the first registers.
  void keep_what_costs_nothing() {
    for (bool changed = true; std::exchange(changed, false);) {
      for (int value = 0; value < std::ssize(values_); ++value) {
        if (colours_[value] == first_colours_[value]) continue;
        const int sum = colours_[value] + first_colours_[value];
        gather(value, first_colours_[value]);
        int restored = 0;
        for (const int one : chain_)
          restored += static_cast<int>(sum - colours_[one] == first_colours_[one]) -
                      static_cast<int>(colours_[one] == first_colours_[one]);
        if (restored <= 0) continue;
        const int before = chain_cost();
        swap_chain(sum);
        if (chain_cost() > before) {
          swap_chain(sum);
        } else {
          changed = true;
        }
      }
    }
  }

  llvm::MachineFunction& function_;
  const llvm::TargetRegisterInfo& info_;
  const Architecture& architecture_;
  GeneralRegisters general_;

  llvm::LiveIntervals& intervals_;
  llvm::VirtRegMap& map_;
  llvm::LiveRegMatrix& matrix_;
  llvm::DenseMap<unsigned, int> colour_of_;
  Colours short_ = 0;
  Colours unsaved_ = 0;
  std::vector<Value> values_;
  llvm::DenseMap<llvm::Register, int> places_;
  std::vector<Term> terms_;
  /// Of each value, and then each colour itself.
  std::vector<int> colours_;
  std::vector<int> first_colours_;
  int dear_values_ = 0;
  std::vector<int> chain_;
  std::vector<int64_t> value_seen_;
  std::vector<int64_t> term_seen_;
  int64_t visit_ = 0;
  int64_t work_ = 0;
};

}  // namespace

void choose_registers(llvm::MachineFunction& function, llvm::LiveIntervals& intervals,
                      llvm::VirtRegMap& map, llvm::LiveRegMatrix& matrix) {
  Colouring(function, intervals, map, matrix).run();
}

}  // namespace optswarm::machine
