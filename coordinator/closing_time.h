// How long before the end of its time a search has to stop.
#pragma once

#include <map>

#include "proto/cluster.pb.h"
#include "proto/versions.h"
#include "system/units.h"

namespace optswarm {

/// What a search's steps on the whole program have taken, which tells how long a build will.
/// Episodes report their CPU time, so other load counts as it is now, and not as it was then.
class BuildTimes {
 public:
  /// Any lease of episodes, of a search that has so many slots.
  void note_load(const pb::LeaseResult& result, uint64_t slots = 0);
  /// The wall time that so much CPU time has lately taken.
  [[nodiscard]] uint64_t wall_us(uint64_t cpu_us) const;

  /// A part of the first round's survey at `place`. Its parts do the work of one build.
  void note_seed_work(uint64_t place, uint64_t busy_us, bool is_slice = false);
  /// An episode that has run to its end.
  void note(uint64_t place, const pb::ModuleEpisode& episode, uint64_t busy_us);

  /// Of a build of a result. Until there is a measure, it goes by the baseline's.
  [[nodiscard]] Millis usual(const pb::Survey& survey) const;
  /// Of one whose functions' passes were cached; 0 if there has been none.
  [[nodiscard]] Millis latest() const;

 private:
  [[nodiscard]] double load() const;

  uint64_t leases_ = 0;
  double recent_wall_us_ = 0;
  double recent_cpu_us_ = 0;
  std::map<uint64_t, uint64_t> open_us_;
  int64_t seeds_ = 0;
  Millis all_seeds_{};
  Millis longest_seed_{};
  Millis latest_{};
};

/// From a search's last episode to its checked result, without the time for shortening. With
/// `at_once`, the winner's two builds share the checks. With `apart` too, the behaviour check
/// runs beside both.
Millis time_to_close(const pb::Survey& survey, const pb::SearchOptions& options, bool at_once,
                     const BuildTimes& builds, bool apart = false);

/// By how much a job may miss its time.
Millis tolerance_of(Millis budget);

}  // namespace optswarm
