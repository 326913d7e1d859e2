#pragma once

#include <vector>

#include "coordinator/task_queue.h"
#include "proto/api.pb.h"
#include "proto/cluster.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// A search's first stage. One task builds the baseline. Any others are head starts: surveys of the
/// first round that run beside it. The stage waits for those that have begun, if they are of use.
class Preparation {
 public:
  static constexpr uint64_t kBaseline = 0;

  /// Whether there will be head starts is planned once.
  [[nodiscard]] bool has_planned() const { return has_planned_; }
  void plan(bool with_head_starts, TaskQueue& tasks);

  /// Writes a task into `lease`. `entry` is null if the job no longer lists the program.
  static void describe(uint64_t task, const pb::ProgramEntry* entry, pb::Lease& lease);

  void keep_baseline(const pb::LeaseResult& result, TaskQueue& tasks);
  /// Any result ends its task. If it has failed, the round's own episode will find out why.
  void keep_head_start(const pb::LeaseResult& result, TaskQueue& tasks);

  /// Once no task is left.
  [[nodiscard]] const pb::LeaseResult& baseline() const { return baseline_; }
  std::vector<pb::LeaseResult> take_head_starts() { return std::move(head_starts_); }

 private:
  bool has_planned_ = false;
  pb::LeaseResult baseline_;
  std::vector<pb::LeaseResult> head_starts_;
};

}  // namespace optswarm
