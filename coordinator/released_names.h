// Two classes of release 4cf665b, each with a queue of its own. Its headers' paths include this,
// and optswarm itself does not.
#pragma once

#include <algorithm>

#include "coordinator/sliced_surveys.h"
#include "search/chains.h"

namespace optswarm {

class WorkGraph : public Chains, private TaskQueue {
 public:
  WorkGraph() = default;
  WorkGraph(const Tracks& tracks, uint64_t size) : Chains(tracks, size) {
    for (const uint64_t place : starts()) add(place);
  }

  using TaskQueue::give_back, TaskQueue::hold, TaskQueue::is_due, TaskQueue::is_ready,
      TaskQueue::ready, TaskQueue::take;
  [[nodiscard]] uint64_t next() const { return std::min(TaskQueue::next(), size()); }
  void finish(uint64_t place, uint64_t busy_us) {
    TaskQueue::finish(place);
    if (const auto successor = Chains::finish(place, busy_us)) add(*successor);
  }
};

class Spread : private SlicedSurveys, private TaskQueue {
 public:
  using SlicedSurveys::is_slice;
  using TaskQueue::give_back, TaskQueue::is_due, TaskQueue::next, TaskQueue::ready;

  void open(uint64_t place, pb::Outcome outcome) {
    SlicedSurveys::open(place, std::move(outcome), *this);
  }
  pb::Track take(uint64_t slice) {
    TaskQueue::take(slice);
    return track_of(slice);
  }
  std::optional<pb::Outcome> finish(uint64_t slice, const pb::Outcome& outcome) {
    return SlicedSurveys::finish(slice, outcome, *this);
  }
};

}  // namespace optswarm
