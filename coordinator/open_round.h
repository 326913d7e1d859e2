#pragma once

#include <map>
#include <optional>

#include "coordinator/sliced_surveys.h"
#include "coordinator/task_queue.h"
#include "proto/store.pb.h"
#include "search/chains.h"

namespace optswarm {

/// How often each task was on a worker that was lost.
using Losses = std::map<uint64_t, int>;

/// The stage in which a search runs one round. Its tasks are the episodes that the budget allows,
/// each known by its place in the round, and the slices of its surveys. Every call must get the
/// record and the queue that it was made with.
class OpenRound {
 public:
  /// Adds to `tasks` what the record does not have as done. `limit` is the budget's, or 0.
  OpenRound(pb::SearchRecord& record, uint64_t limit, TaskQueue& tasks);

  [[nodiscard]] const Chains& chains() const { return chains_; }
  /// Null for a slice, and for no task.
  [[nodiscard]] const pb::Track* track_at(const pb::SearchRecord& record, uint64_t task) const;

  /// Slices go first, since a whole survey waits for them.
  static uint64_t next(const TaskQueue& tasks);
  /// Whether the next task is a step of function scope on the whole of a large program.
  [[nodiscard]] bool next_is_slow(const pb::SearchRecord& record, const TaskQueue& tasks) const;
  /// Takes up to `most` tasks that suit one lease. One must be ready.
  Range take(const pb::SearchRecord& record, uint64_t most, const Losses& losses,
             TaskQueue& tasks) const;
  /// With `may_spread`, other slots could help with a survey.
  [[nodiscard]] pb::Episodes describe(const pb::SearchRecord& record, Range range,
                                      bool may_spread) const;

  /// The part of a round's context that an episode on one function needs.
  static pb::RoundContext context_for_functions(const pb::Round& round);

  /// Whether this outcome is only a part of an episode's: a survey's beginning, or a slice of it.
  static bool is_partial(uint64_t task, const pb::Outcome& outcome);
  /// Takes such a part. Returns the whole once it has all. Throws Error for a false one.
  std::optional<pb::Outcome> gather(uint64_t task, pb::Outcome outcome, TaskQueue& tasks);
  /// Notes in the record that an episode which was due is done.
  void finish(pb::SearchRecord& record, uint64_t place, uint64_t busy_us, TaskQueue& tasks);

 private:
  Chains chains_;
  SlicedSurveys surveys_;
};

}  // namespace optswarm
