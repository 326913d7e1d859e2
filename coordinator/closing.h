#pragma once

#include <array>
#include <optional>
#include <vector>

#include "coordinator/task_queue.h"
#include "proto/cluster.pb.h"
#include "proto/planner.h"
#include "system/units.h"

namespace optswarm {

/// The tasks that turn a search's proposals into finalists. A large program's functions are
/// shortened in slices. With a slot to spare, its winner's two builds then run at once, each with
/// half of the checks. With two to spare, the behaviour check waits for neither build. The
/// finalists are the same on any cluster. Nothing here is stored: after a restart, it begins again.
class Closing {
 public:
  /// Adds the first tasks to `tasks`.
  Closing(pb::Shortlist shortlist, TaskQueue& tasks);

  /// Whether a second slot would make a candidate's last builds end sooner.
  static bool builds_at_once(const pb::Candidate& candidate, const pb::SearchOptions& options);
  /// Whether the behaviour check then gets a slot of its own, out of so many.
  static bool compares_apart(const pb::SearchOptions& options, uint64_t slots);

  [[nodiscard]] bool has_candidates() const { return !shortlist_.candidates().empty(); }

  /// Writes a task into `lease`, which has its options. With a clock, all the shortening may take
  /// `shortening`.
  void describe(uint64_t task, uint64_t slots, std::optional<Millis> shortening,
                pb::Lease& lease) const;
  /// Takes the result of a task that is due, and adds those that waited for it. Throws Error for a
  /// false one. Brief.slots says how many can run at once.
  void finish(const pb::LeaseResult& result, const Brief& brief, TaskQueue& tasks);

  /// Once no task is left: the most promising first. One may have its verdict.
  [[nodiscard]] std::vector<pb::Finalist> finalists() const;
  /// The first candidate, if it was shortened in slices.
  [[nodiscard]] std::optional<pb::Candidate> shortened() const {
    return shortlist_.has_shortened() ? std::optional(shortlist_.shortened()) : std::nullopt;
  }
  /// The time of the longest chain of the tasks that are done.
  [[nodiscard]] uint64_t longest_us() const { return step_us_[0] + step_us_[1] + step_us_[2]; }

 private:
  [[nodiscard]] uint64_t shortlist_task() const { return slices_.size(); }
  void take_slice(const std::vector<int>& slice, const pb::Outcome& outcome, const Brief& brief);
  /// The finalist that both halves built, unless neither could.
  [[nodiscard]] std::optional<pb::Finalist> joined() const;

  pb::Shortlist shortlist_;
  /// The functions of each, by their place in the candidate.
  std::vector<std::vector<int>> slices_;
  std::vector<pb::Finalist> finalists_;
  std::optional<pb::Finalist> halved_;
  uint64_t first_half_ = 0;
  std::array<pb::Verdict, 2> halves_;
  /// Of Finalist::IR, if that is a task.
  std::optional<pb::Verdict> of_ir_;
  std::array<uint64_t, 3> step_us_{};
};

}  // namespace optswarm
