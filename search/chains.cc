#include "search/chains.h"

#include <algorithm>
#include <utility>

namespace optswarm {

Chains::Chains(const Tracks& tracks, uint64_t size) : size_(size), left_(size) {
  uint64_t place = 0;
  for (const pb::Track& track : tracks) {
    const bool waits = track.after() != 0 && place < size;
    if (waits) tracks_.at(track.after() - 1).successor = place;
    tracks_.push_back({.end = place += track.count(), .waits = waits});
  }
}

uint32_t Chains::track_of(uint64_t place) const {
  return std::ranges::upper_bound(tracks_, place, {}, &Step::end) - tracks_.begin();
}

std::vector<uint64_t> Chains::starts() const {
  std::vector<uint64_t> places;
  uint64_t begin = 0;
  for (const Step& step : tracks_) {
    for (uint64_t place = begin + (step.waits ? 1 : 0); place < std::min(step.end, size_); ++place)
      places.push_back(place);
    begin = step.end;
  }
  return places;
}

std::optional<uint64_t> Chains::finish(uint64_t place, uint64_t busy_us) {
  --left_;
  const Step step = tracks_.at(track_of(place));
  longest_us_ = std::max(longest_us_, step.before_us + busy_us);
  if (step.successor) tracks_[track_of(*step.successor)].before_us = step.before_us + busy_us;
  return step.successor;
}

void insert_tracks(pb::Round& round, int place, const Tracks& more) {
  Tracks& tracks = *round.mutable_tracks();
  for (pb::Track& track : tracks) {
    if (std::cmp_greater(track.after(), place)) track.set_after(track.after() + more.size());
  }
  const int end = tracks.size();
  tracks.MergeFrom(more);
  std::rotate(tracks.pointer_begin() + place, tracks.pointer_begin() + end, tracks.pointer_end());
}

void continue_chain(const pb::Round& round, const TrackBests& bests, pb::Track& step) {
  for (uint32_t after = step.after(); after != 0;
       after = round.tracks(static_cast<int>(after) - 1).after()) {
    const auto found = bests.find(after - 1);
    if (found == bests.end() || found->second.best().functions_size() != 1) continue;
    *step.mutable_function()->mutable_start() = found->second.best().functions(0);
    return;
  }
}

std::vector<uint64_t> parts_for(const pb::Track& track) {
  if (track.has_function()) return {track.function().start().start_hash()};
  std::vector<uint64_t> keys;
  for (const pb::Candidate& entrant : track.module().entrants()) {
    keys.push_back(entrant.executable());
    for (const pb::FunctionPlan& function : entrant.functions())
      keys.push_back(function.start_hash());
  }
  return keys;
}

}  // namespace optswarm
