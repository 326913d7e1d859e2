// Which of a round's episodes wait for others, and what they take from them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "proto/episode_range.h"
#include "proto/planner.h"

namespace optswarm {

/// An episode is known by its place in the round. A step of a chain waits for the step before it.
class Chains {
 public:
  Chains() = default;
  /// Of the first `size` places.
  Chains(const Tracks& tracks, uint64_t size);

  [[nodiscard]] uint64_t size() const { return size_; }
  /// How many are not done.
  [[nodiscard]] uint64_t left() const { return left_; }
  [[nodiscard]] uint32_t track_of(uint64_t place) const;
  /// The places that wait for no other, in order.
  [[nodiscard]] std::vector<uint64_t> starts() const;
  /// The time of the longest chain of the episodes that are done.
  [[nodiscard]] uint64_t longest_us() const { return longest_us_; }

  /// Once for each place. Returns the one that waited for it.
  std::optional<uint64_t> finish(uint64_t place, uint64_t busy_us);

 private:
  struct Step {
    uint64_t end = 0;
    bool waits = false;
    std::optional<uint64_t> successor{};
    /// The time of the steps before it.
    uint64_t before_us = 0;
  };

  std::vector<Step> tracks_;
  uint64_t size_ = 0;
  uint64_t left_ = 0;
  uint64_t longest_us_ = 0;
};

/// Puts tracks that wait for nothing before the one at `place`. The round's chains stay whole.
void insert_tracks(pb::Round& round, int place, const Tracks& more);

/// Has a step of a chain start from what the steps before it have found.
void continue_chain(const pb::Round& round, const TrackBests& bests, pb::Track& step);

/// The keys of the Episodes.parts that would save a track time.
std::vector<uint64_t> parts_for(const pb::Track& track);

}  // namespace optswarm
