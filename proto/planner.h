#pragma once

#include <google/protobuf/map.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// What a planner knows of its program.
struct Brief {
  const pb::SearchOptions& options;
  const pb::Catalog& catalog;
  const pb::Survey& survey;
  /// Actions that crash on it.
  std::vector<uint32_t> set_aside;
  /// The cores that it has to itself; 0 where the result must not depend on the cluster.
  uint64_t slots = 0;
  /// With slots: the time that is left for searching, in builds of the program.
  std::optional<double> builds_left{};
};

/// The best outcome of each track, by the track's place in its round.
using TrackBests = google::protobuf::Map<uint32_t, pb::Outcome>;

/// The half of a strategy that runs in the coordinator: it decides each round from the finished
/// ones. It runs no pass and reads no clock, and all that it remembers is in the state.
class Planner {
 public:
  virtual ~Planner() = default;

  /// The next round; one without tracks if the search is over.
  virtual pb::Round plan(const Brief& brief, pb::StrategyState& state) const = 0;

  /// Takes in a round. A track may lack its outcome, if the budget ended first.
  virtual void absorb(const Brief& brief, pb::StrategyState& state, const pb::Round& round,
                      const TrackBests& bests) const = 0;

  /// What to offer as the result, best first.
  [[nodiscard]] virtual std::vector<pb::Candidate> proposals(
      const pb::StrategyState& state) const = 0;

  /// The score that the first proposal is expected to have.
  [[nodiscard]] virtual int64_t estimate(const pb::StrategyState& state) const = 0;
};

/// Throws a usage Error for options that name no strategy, or that it cannot serve.
using PlannerFor = std::function<const Planner&(const pb::SearchOptions&)>;

}  // namespace optswarm
