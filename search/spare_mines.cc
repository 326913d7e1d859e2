#include "search/spare_mines.h"

#include <algorithm>
#include <ranges>

#include "search/mining.h"

namespace optswarm {
namespace {

/// Keeps the windows from `first` on in the order of their levels.
void put_back(const pb::Window& window, int first, pb::Mining& mining) {
  auto& waiting = *mining.mutable_waiting();
  *waiting.Add() = window;
  const auto last = waiting.pointer_end() - 1;
  std::rotate(std::ranges::upper_bound(waiting.pointer_begin() + first, last, window.level(), {},
                                       &pb::Window::level),
              last, waiting.pointer_end());
}

}  // namespace

void SpareMines::open(const pb::Round& round) {
  in_round_ = 0;
  for (const pb::Track& track : round.tracks()) in_round_ += track.module().mining().waiting_size();
}

bool SpareMines::has_work(const pb::StrategyState& state) const {
  const bool only_mines = state.function_scope().phase() == pb::FunctionScopeState::RULES;
  const auto& waiting = state.mining().waiting();
  return in_round_ < waiting.size() && suits_a_spare(waiting[in_round_], only_mines);
}

pb::Track SpareMines::start(uint64_t number, pb::StrategyState& state) {
  auto& waiting = *state.mutable_mining()->mutable_waiting();
  pb::Mining& own = running_[number];
  const uint32_t level = waiting[in_round_].level();
  for (const pb::Window& window : waiting | std::views::drop(in_round_)) {
    if (window.level() != level || own.waiting_size() * kWindowWork.at(level) >= kMineWork) break;
    *own.add_waiting() = window;
  }
  waiting.DeleteSubrange(in_round_, own.waiting_size());
  pb::Track track;
  track.set_count(1);
  track.mutable_module()->set_kind(pb::ModuleEpisode::MINE);
  track.mutable_module()->set_phase(pb::FunctionScopeState::RULES);
  *track.mutable_module()->mutable_mining() = own;
  return track;
}

bool SpareMines::finish(const pb::Outcome& outcome, pb::StrategyState& state) {
  if (!running_.contains(outcome.episode())) return false;
  add_rules(outcome.mining().rules(), *state.mutable_mining()->mutable_rules());
  if (outcome.cut()) {
    abandon(outcome.episode(), state);
    return true;
  }
  running_.erase(outcome.episode());
  for (const pb::Window& window : outcome.mining().waiting()) {
    if (window.level() < kWindowWork.size()) put_back(window, in_round_, *state.mutable_mining());
  }
  return true;
}

void SpareMines::abandon(uint64_t number, pb::StrategyState& state) {
  const auto node = running_.extract(number);
  if (node.empty()) return;
  for (const pb::Window& window : node.mapped().waiting())
    put_back(window, in_round_, *state.mutable_mining());
}

void SpareMines::abandon_all(pb::StrategyState& state) {
  while (!running_.empty()) abandon(running_.begin()->first, state);
}

}  // namespace optswarm
