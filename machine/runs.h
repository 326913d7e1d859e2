// Straight code whose instructions may change places, and whose short-lived values may change
// registers.
#pragma once

#include <span>

#include "machine/live_registers.h"
#include "machine/units.h"

namespace optswarm::machine {

/// Whether nothing but its operands and the memory ties it to its neighbours.
bool is_movable(const Unit& unit);

/// Moves it to just before `to`, which comes later in its block or is the end of that.
void move_down(const Unit& unit, llvm::MachineBasicBlock::iterator to);

class Run {
 public:
  static constexpr size_t kLongest = 64;
  /// A bit for each step. Steps keep their numbers when they move.
  using Steps = uint64_t;
  /// The steps in their order; and for each web, its register.
  using Order = llvm::SmallVector<uint8_t, kLongest>;
  using Homes = llvm::SmallVector<int8_t, kLongest>;
  static constexpr int kNoWeb = -1;

  struct Step {
    Unit unit;
    /// For each operand.
    llvm::SmallVector<int, 6> webs{};
    /// Those that have to come before it, and after it, by any chain of dependencies.
    Steps earlier = 0;
    Steps later = 0;
    /// Those that are locked to it, with itself.
    Steps group = 0;
  };
  /// One value in one general register, from where it is written to its last use.
  struct Web {
    Steps steps = 0;
    bool comes_in = false;
    bool goes_out = false;
    /// It has to stay in its register.
    bool is_fixed = false;
  };

  /// All of `units` are movable, but for the last if `has_end`.
  Run(std::span<const Unit> units, bool has_end, const RegisterFile& file,
      const LiveRegisters& live);

  [[nodiscard]] const std::vector<Step>& steps() const { return steps_; }
  [[nodiscard]] const Web& web(int number) const { return webs_[number]; }
  [[nodiscard]] const Order& order() const { return order_; }
  [[nodiscard]] const Homes& homes() const { return homes_; }
  [[nodiscard]] bool is_locked(Steps some) const { return (some & locked_) != 0; }
  [[nodiscard]] bool is_preserved(int web) const { return (preserved_ >> homes_[web] & 1) != 0; }

  /// Whether `next` could come right after these, which can come together.
  [[nodiscard]] bool can_follow(Steps some, int next) const;
  /// The order in which `chosen` follow each other, and the others move least.
  [[nodiscard]] std::optional<Order> gathered(std::span<const uint8_t> chosen) const;
  /// What is live after this step in that order.
  [[nodiscard]] RegisterSet live_after(const Order& order, int step) const;
  /// Registers under which each web of `wishes` has the one that goes with it. No instruction
  /// outside `chosen` gets longer.
  [[nodiscard]] std::optional<Homes> granted(const Order& order, Steps chosen,
                                             std::span<const std::pair<int, int>> wishes,
                                             const Sizes& sizes) const;

  void reorder(const Order& order);
  /// Returns the registers that now hold other values somewhere.
  RegisterSet rename(const Homes& homes);
  /// Nothing will come between these, and their registers stay.
  void lock(Steps some);

 private:
  void find_webs();
  void find_dependencies();
  [[nodiscard]] bool put_in(int step, const Homes& homes) const;
  [[nodiscard]] bool suits(int step, const Homes& homes, int most_bytes, const Sizes& sizes) const;
  void forget_variables_of(int web, RegisterSet changed) const;

  const RegisterFile& file_;
  std::vector<Step> steps_;
  std::vector<Web> webs_;
  Order order_;
  Homes homes_;
  bool has_end_;
  /// Before the step that is the end, or else after the last; and after all.
  RegisterSet live_out_;
  RegisterSet live_at_last_;
  RegisterSet untouchable_;
  RegisterSet preserved_;
  /// Those whose value goes through the whole run unnamed.
  RegisterSet passing_ = 0;
  Steps locked_ = 0;
};

}  // namespace optswarm::machine
