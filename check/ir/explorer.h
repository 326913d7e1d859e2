// Looks for inputs that take a function each way, and tries both versions on them.
//
// A way is one outcome of a branch, a select or a comparison, under the calls that led to it. Each
// run sets goals: for a way beside its path that no run has taken, an input from the solver; for a
// way that it took before it went wrong, another ending; and for a way that it was the first to
// finish, other values.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include <deque>
#include <memory>

#include "check/ir/solver.h"
#include "check/ir/trial.h"

namespace optswarm::check {

using Blocks = llvm::DenseSet<const llvm::BasicBlock*>;

class Explorer {
 public:
  /// Whether a difference stands, or comes from an input that the program cannot have.
  using Confirm = std::function<bool(const Trials&, const Input&, const Trial&, uint64_t fuel)>;

  /// It adds to `covered` the first version's blocks that ran, and whose outcome was compared. A
  /// usual run may take `fuel` instructions.
  Explorer(Trials trials, uint64_t fuel, Blocks& covered, Confirm confirm);

  /// Goes on until it has done so much more work, found a difference, or has no goal left and for
  /// `patience` runs found nothing new. Each call tries anew the ways that are left.
  void explore(uint64_t work, uint32_t patience);

  /// Tries the run that the program itself would make.
  void run_from_start(uint64_t fuel);

  /// Whether each way beside those that it took leads to a block that is covered.
  [[nodiscard]] bool is_saturated() const;

  uint32_t compared = 0;
  uint64_t work_done = 0;
  /// The rounds since the last that finished a way, and whether the last left goals untried.
  uint32_t barren_rounds = 0;
  bool was_cut_short = false;
  std::string unsupported;
  std::optional<Trial> difference;

 private:
  struct Way {
    /// It was taken; compared at a later event; and compared to the end of its run.
    enum State : uint8_t { kWanted, kTaken, kCompared, kFinished };

    State state = kWanted;
    uint8_t tries = 0;
    uint8_t rescues = 0;
    bool pending = false;
    /// In this round, a run that took it has had its values varied.
    bool varied = false;
    /// No way beside it has tries left.
    bool settled = false;
    /// The last run that took it, and the place among `inputs_` of the last that came near.
    uint32_t run = 0;
    uint32_t source = 0;
    /// The fewest instructions from it to the end of a run.
    uint32_t remaining = UINT32_MAX;
    const llvm::BasicBlock* target = nullptr;
  };
  /// A run that goals start from.
  struct Parent {
    Input input;
    Trial trial;
  };
  struct Goal {
    enum Kind : uint8_t { kReplay, kTurn, kRescue, kVary };

    Kind kind;
    std::shared_ptr<const Parent> parent{};
    /// A place among the parent's decisions; for a replay, among `inputs_`.
    uint32_t place = 0;
    uint32_t outcome = 0;
    uint8_t attempt = 0;
  };
  /// Lower ranks come first, and each failed try adds one.
  enum Rank : uint8_t { kNewBlock, kNewWay, kFiner, kElsewhere, kRanks = kElsewhere + 4 };

  uint64_t roll() { return mix(++rolls_, 7); }
  void begin_round();
  /// Returns whether the run found anything new.
  bool try_out(const Input& input, uint64_t fuel, const Interest& interest);
  void add(unsigned rank, Goal goal);
  [[nodiscard]] bool has_goals() const;
  [[nodiscard]] bool has_news(const Path& path) const;
  bool learn_from(Input input, Trial trial);
  void want_turns(const std::shared_ptr<const Parent>& parent, uint32_t place);
  void want_rescue(const std::shared_ptr<const Parent>& parent, llvm::ArrayRef<uint32_t> places);
  void shrink(Input input, uint64_t fuel);

  // inputs.cc
  Input random_input();
  /// Nothing if the goal has been met, or there is no way to it.
  std::optional<Input> input_for(const Goal& goal);
  std::optional<Input> solved(const Parent& parent, size_t guards, const Aim& aim);
  /// One that takes a decision of its parent to this outcome, or to any other than it had.
  std::optional<Input> turned(const Parent& parent, size_t place, uint32_t outcome);
  std::optional<Input> turned(const Parent& parent, size_t place);
  /// One that goes another way shortly before a decision.
  std::optional<Input> diverted(const Parent& parent, size_t place);
  std::optional<Input> rescued(const Goal& goal);
  /// One that turns, after a decision, into a way by which other runs have ended soon.
  std::optional<Input> to_known_end(const Parent& parent, size_t after);
  std::optional<Input> out_of_loop(const Parent& parent, size_t after);
  void mutate(Input& input, llvm::ArrayRef<Draw> draws);

  Trials trials_;
  uint64_t fuel_;
  Blocks& covered_;
  Confirm confirm_;
  uint64_t rolls_ = 0;
  /// The work of the runs that did not end within their fuel.
  uint64_t wasted_ = 0;
  uint32_t runs_ = 0;
  llvm::DenseMap<uint64_t, Way> ways_;
  /// Those that found or came near something new.
  std::deque<Input> inputs_;
  /// The places among them of those that were the first to finish a way.
  std::vector<uint32_t> finishers_;
  /// The last few of their runs.
  std::deque<std::shared_ptr<const Parent>> recent_;
  std::array<std::deque<Goal>, kRanks> goals_;
};

/// The outcomes that a decision could have, or for a comparison those worth having.
llvm::SmallVector<uint32_t, 2> outcomes_of(const Decision& decision);
inline uint64_t way_of(const Decision& decision, uint32_t outcome) {
  return mix(decision.site, outcome);
}

}  // namespace optswarm::check
