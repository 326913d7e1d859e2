#pragma once

#include <optional>
#include <vector>

#include "coordinator/task_queue.h"
#include "proto/api.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// A search's first stage. One task builds the baseline. Any others are head starts: surveys of the
/// first round that run beside it, and that nothing waits for.
class Preparation {
 public:
  static constexpr uint64_t kBaseline = 0;

  /// Whether there will be head starts is planned once.
  [[nodiscard]] bool has_planned() const { return head_starts_.has_value(); }
  void plan(bool with_head_starts, TaskQueue& tasks);

  /// Writes a task into `lease`. `entry` is null if the job no longer lists the program.
  static void describe(uint64_t task, const pb::ProgramEntry* entry, TaskQueue& tasks,
                       pb::Lease& lease);

  void keep_head_start(const pb::LeaseResult& result);
  std::vector<pb::LeaseResult> take_head_starts();

 private:
  std::optional<std::vector<pb::LeaseResult>> head_starts_;
};

}  // namespace optswarm
