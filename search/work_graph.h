// The tasks of one round, and which of them have their inputs.
#pragma once

#include <cstdint>
#include <vector>

#include "proto/episode_range.h"
#include "proto/planner.h"

namespace optswarm {

/// A ready queue. A task is known by its place: a round's episodes in order.
/// A step of a chain becomes ready when the step before it is done.
class WorkGraph {
 public:
  WorkGraph() = default;
  /// Of the first `size` places.
  WorkGraph(const Tracks& tracks, uint64_t size);

  [[nodiscard]] uint64_t size() const { return states_.size(); }
  /// How many are ready, and how many are not done.
  [[nodiscard]] uint64_t ready() const { return ready_; }
  [[nodiscard]] uint64_t left() const { return left_; }
  [[nodiscard]] bool is_ready(uint64_t place) const { return is(place, State::kReady); }
  /// Whether it has its inputs, and is not done.
  [[nodiscard]] bool is_due(uint64_t place) const {
    return is_ready(place) || is(place, State::kOut) || is(place, State::kHeld);
  }
  /// The first ready place; size() if there is none.
  [[nodiscard]] uint64_t next() const;
  [[nodiscard]] uint32_t track_of(uint64_t place) const;
  /// The time of the longest chain of the tasks that are done.
  [[nodiscard]] uint64_t longest_us() const { return longest_us_; }

  /// It must be ready.
  void take(uint64_t place);
  /// Makes it ready again, if it was taken and is not done.
  void give_back(uint64_t place);
  /// Keeps one that is due from becoming ready again. Returns false if it was held already.
  bool hold(uint64_t place);
  /// It must be due.
  void finish(uint64_t place, uint64_t busy_us);

 private:
  enum class State : uint8_t { kWaiting, kReady, kOut, kHeld, kDone };
  struct Step {
    uint64_t end = 0;
    /// The place that waits for it, or 0; and the time of the steps before it.
    uint64_t successor = 0;
    uint64_t before_us = 0;
  };

  [[nodiscard]] bool is(uint64_t place, State state) const {
    return place < size() && states_[place] == state;
  }
  void make_ready(uint64_t place);

  std::vector<Step> tracks_;
  std::vector<State> states_;
  uint64_t ready_ = 0;
  uint64_t left_ = 0;
  uint64_t longest_us_ = 0;
  /// No place before it is ready.
  mutable uint64_t cursor_ = 0;
};

/// Has a step of a chain start from what the steps before it have found.
void continue_chain(const pb::Round& round, const TrackBests& bests, pb::Track& step);

/// The keys of the Episodes.parts that would save a track time.
std::vector<uint64_t> parts_for(const pb::Track& track);

}  // namespace optswarm
