#include "search/work_graph.h"

#include <algorithm>
#include <utility>

namespace optswarm {

WorkGraph::WorkGraph(const Tracks& tracks, uint64_t size)
    : states_(size, State::kReady), ready_(size), left_(size) {
  uint64_t place = 0;
  for (const pb::Track& track : tracks) {
    if (track.after() != 0 && place < size) {
      tracks_.at(track.after() - 1).successor = place;
      states_[place] = State::kWaiting;
      --ready_;
    }
    tracks_.push_back({.end = place += track.count()});
  }
}

uint64_t WorkGraph::next() const {
  while (cursor_ < size() && !is_ready(cursor_)) ++cursor_;
  return cursor_;
}

uint32_t WorkGraph::track_of(uint64_t place) const {
  return std::ranges::upper_bound(tracks_, place, {}, &Step::end) - tracks_.begin();
}

void WorkGraph::make_ready(uint64_t place) {
  states_[place] = State::kReady;
  ++ready_;
  cursor_ = std::min(cursor_, place);
}

void WorkGraph::take(uint64_t place) {
  states_[place] = State::kOut;
  --ready_;
}

void WorkGraph::give_back(uint64_t place) {
  if (is(place, State::kOut)) make_ready(place);
}

bool WorkGraph::hold(uint64_t place) {
  if (is_ready(place)) take(place);
  return std::exchange(states_[place], State::kHeld) != State::kHeld;
}

void WorkGraph::finish(uint64_t place, uint64_t busy_us) {
  if (is_ready(place)) take(place);
  states_[place] = State::kDone;
  --left_;
  const Step step = tracks_.empty() ? Step() : tracks_[track_of(place)];
  longest_us_ = std::max(longest_us_, step.before_us + busy_us);
  if (step.successor == 0) return;
  tracks_[track_of(step.successor)].before_us = step.before_us + busy_us;
  make_ready(step.successor);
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
