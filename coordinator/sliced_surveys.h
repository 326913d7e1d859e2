#pragma once

#include <map>
#include <optional>
#include <vector>

#include "coordinator/task_queue.h"
#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Surveys whose module passes have run, and whose functions many workers now measure, a slice
/// each. The whole is what one worker would have made, so a survey may be sliced or not as the
/// cluster suits. Nothing here is stored: after a restart, the survey runs again.
class SlicedSurveys {
 public:
  /// Slices have numbers of their own, above the places of a round's episodes.
  static constexpr uint64_t kFirst = uint64_t{1} << 48;
  static bool is_slice(uint64_t task) { return task >= kFirst; }
  /// The place of the episode that a task is, or is a slice of.
  static uint64_t place_of(uint64_t task);

  /// Takes the unfinished outcome of the survey at `place`, and adds its slices to `tasks`.
  void open(uint64_t place, pb::Outcome outcome, TaskQueue& tasks);
  /// The slice must be due.
  [[nodiscard]] pb::Track track_of(uint64_t slice) const;
  /// Returns the survey's outcome, if this was its last slice. Throws Error for a false one.
  std::optional<pb::Outcome> finish(uint64_t slice, const pb::Outcome& outcome, TaskQueue& tasks);

 private:
  struct Survey {
    pb::Outcome outcome;
    /// The functions of each slice, by their place in the survey.
    std::vector<std::vector<int>> slices;
    size_t finished = 0;
    uint64_t longest_us = 0;
    /// The first slice that failed.
    uint64_t failed = UINT64_MAX;
  };

  /// By the number of their first slice.
  std::map<uint64_t, Survey> surveys_;
};

}  // namespace optswarm
