#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Surveys whose module passes have run, and whose functions many workers now measure, a slice
/// each. The whole is what one worker would have made, so a survey may be spread or not as the
/// cluster suits. Nothing here is stored: after a restart, the survey runs again.
class Spread {
 public:
  /// Slices have places of their own, above those of a round's episodes.
  static bool is_slice(uint64_t place) { return place >= kFirst; }

  /// Takes the unfinished outcome of the survey at `place`.
  void open(uint64_t place, pb::Outcome outcome);

  [[nodiscard]] uint64_t ready() const { return ready_.size(); }
  /// One must be ready.
  [[nodiscard]] uint64_t next() const { return *ready_.begin(); }
  [[nodiscard]] bool is_due(uint64_t slice) const { return due_.contains(slice); }
  pb::Track take(uint64_t slice);
  void give_back(uint64_t slice);
  /// Returns the survey's outcome, if this was its last slice. Throws Error for a false one.
  std::optional<pb::Outcome> finish(uint64_t slice, const pb::Outcome& outcome);

 private:
  static constexpr uint64_t kFirst = uint64_t{1} << 48;

  struct Survey {
    pb::Outcome outcome;
    uint64_t longest_us = 0;
    /// The first slice that failed.
    uint64_t failed = UINT64_MAX;
  };

  /// By the place of their first slice.
  std::map<uint64_t, Survey> surveys_;
  /// The functions of each slice that is not done, by their place in the survey.
  std::map<uint64_t, std::vector<int>> due_;
  std::set<uint64_t> ready_;
};

}  // namespace optswarm
