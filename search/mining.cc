#include "search/mining.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "search/chains.h"
#include "search/shares.h"

namespace optswarm {
namespace {

using Scope = pb::FunctionScopeState;
using Kind = pb::ModuleEpisode;

/// In whole compilations: what `auto` spends on other choices before it mines, and before it tries
/// the memory's rules.
constexpr double kMiningDelay = 50;
constexpr double kOfferDelay = 8;
/// With less time than this, the clock would end the round that a harvest is for.
constexpr double kLeastBuildsLeft = 8;
constexpr double kLeastBuildsLeftOnFleet = 2.5;
/// Of each later round of `auto`.
constexpr double kMiningShare = 0.25;
/// A round of `mine` gives each slot this, so that little of it is spent waiting for the last.
constexpr double kSlotWork = 100'000;
/// A fleet gets new windows before it is down to so much work for each slot.
constexpr double kSlotSupply = 50'000;
constexpr int kLeastHarvest = 1'000;
constexpr int kMostWaiting = 20'000;
constexpr int kMostHarvested = 100'000;

/// What a rule says, without the example.
std::string_view gist_of(std::string_view rule) { return rule.substr(0, rule.find(" | ")); }

bool has_rules(const Brief& brief, const pb::StrategyState& state) {
  return state.incumbent().function_scope() &&
         std::ranges::any_of(state.incumbent().module().tail(), [&](uint32_t action) {
           return brief.catalog.actions(static_cast<int>(action))
               .pipeline()
               .starts_with("optswarm-rewrite");
         });
}

double work_spent(const pb::StrategyState& state) {
  const auto& yields = state.function_scope().yields();
  // In the order of the phases, since a sum of doubles depends on that.
  double work = 0;
  for (int phase = 0; phase < Scope::Phase_ARRAYSIZE; ++phase)
    work += yields.contains(phase) ? yields.at(phase).work() : 0;
  return work;
}

void take_in(const Kind& episode, const pb::Outcome& outcome, pb::Mining& mining,
             std::set<std::string_view>& done) {
  const pb::Mining& found = outcome.mining();
  add_rules(found.rules(), *mining.mutable_rules());
  if (outcome.cut()) return;
  for (const pb::Window& window : episode.mining().waiting()) done.insert(window.text());
  if (episode.kind() != Kind::HARVEST) return;
  mining.clear_offered();
  mining.mutable_harvested()->MergeFrom(found.harvested());
  mining.set_is_exhausted(episode.trials() > 0 &&
                          std::cmp_less(found.waiting_size(), episode.trials()));
}

}  // namespace

int add_rules(const google::protobuf::RepeatedPtrField<std::string>& more,
              google::protobuf::RepeatedPtrField<std::string>& rules) {
  if (more.empty()) return 0;
  const int before = rules.size();
  std::set<std::string_view> known;
  for (const std::string& rule : rules) known.insert(gist_of(rule));
  for (const std::string& rule : more) {
    if (rules.size() < kMostRules && known.insert(gist_of(rule)).second) *rules.Add() = rule;
  }
  return rules.size() - before;
}

void MiningPlanner::add_harvest(const pb::Mining& mining, int windows, pb::Round& round) {
  Kind& episode = add_track(round, Kind::HARVEST, 1, windows);
  episode.set_phase(Scope::RULES);
  *episode.mutable_mining() = mining;
  episode.mutable_mining()->clear_waiting();
}

/// The windows stay in the state until their outcomes are there.
void MiningPlanner::add_mines(const pb::Mining& mining, double work, pb::Round& round) {
  std::vector<const pb::Window*> taken;
  for (const pb::Window& window : mining.waiting()) {
    if (work <= 0) break;
    work -= kWindowWork.at(window.level());
    taken.push_back(&window);
  }
  // The longest first, so that the round's end is even.
  std::ranges::stable_sort(taken, std::greater{}, &pb::Window::level);
  Kind* episode = nullptr;
  double room = 0;
  for (const pb::Window* window : taken) {
    if (room <= 0) {
      (episode = &add_track(round, Kind::MINE))->set_phase(Scope::RULES);
      room = kMineWork;
    }
    *episode->mutable_mining()->add_waiting() = *window;
    room -= kWindowWork.at(window->level());
  }
}

/// The harvest is for the next round, and runs beside this one's mines.
void MiningPlanner::add_mining(const pb::Mining& mining, double work, pb::Round& round) {
  const double fresh = std::ceil(work / kWindowWork[0]);
  const auto left =
      static_cast<double>(std::ranges::count(mining.waiting(), 0U, &pb::Window::level));
  const int room =
      std::min(kMostWaiting - mining.waiting_size(), kMostHarvested - mining.harvested_size());
  if (!mining.is_exhausted() && left < 2 * fresh && room > 0)
    add_harvest(
        mining,
        static_cast<int>(std::min<double>(std::max<double>(4 * fresh, kLeastHarvest), room)),
        round);
  add_mines(mining, work, round);
}

void MiningPlanner::add_supply(const pb::Mining& mining, double slots, pb::Round& round) {
  const bool only_mines = round.tracks().empty();
  double supply = 0;
  for (const pb::Window& window : mining.waiting()) {
    if (suits_a_spare(window, only_mines)) supply += kWindowWork.at(window.level());
  }
  // Beside other choices, a harvest holds its round up.
  const double wanted = only_mines ? slots * kSlotSupply : 1;
  const int room =
      std::min(kMostWaiting - mining.waiting_size(), kMostHarvested - mining.harvested_size());
  const double windows = std::max<double>(slots * kSlotSupply / kWindowWork[0], kLeastHarvest);
  if (!mining.is_exhausted() && supply < wanted && room > 0) {
    // It takes three times as long as a survey, so it starts first.
    pb::Round harvest;
    add_harvest(mining, static_cast<int>(std::min<double>(windows, room)), harvest);
    insert_tracks(round, 0, harvest.tracks());
  }
  // A search ends with its first empty round.
  if (round.tracks().empty()) add_mines(mining, kMineWork, round);
}

pb::Round MiningPlanner::plan(const Brief& brief, pb::StrategyState& state) const {
  if (state.rounds() == 0 && !brief.survey.earlier().rules().empty())
    add_rules(brief.survey.earlier().rules(), *state.mutable_mining()->mutable_rules());
  const double fleet = slots_to_fill(brief);
  if (only_mines_ && state.rounds() > 0) {
    state.mutable_function_scope()->set_phase(Scope::RULES);
    pb::Round round = begin_round(brief, state);
    if (!has_rules(brief, state)) return round;
    if (fleet > 0) {
      add_supply(state.mining(), fleet, round);
    } else {
      add_mining(state.mining(), kSlotWork * std::max(1.0, static_cast<double>(brief.slots)),
                 round);
    }
    return round;
  }
  const double before = work_spent(state);
  pb::Round round = others_.plan(brief, state);
  if (state.function_scope().phase() != Scope::MIXED || round.tracks().empty() ||
      !has_rules(brief, state) || std::ranges::count(brief.options.without(), "mining") != 0)
    return round;
  if (brief.builds_left.value_or(HUGE_VAL) <
      (fleet > 0 ? kLeastBuildsLeftOnFleet : kLeastBuildsLeft))
    return round;
  const double whole = whole_work(state.incumbent());
  // By the end of a harvest, each slot will have done the work of a build.
  const bool is_due = before + fleet * whole >= kMiningDelay * whole;
  if (is_due && fleet > 0) {
    add_supply(state.mining(), fleet, round);
  } else if (is_due) {
    add_mining(state.mining(), kMiningShare * (work_spent(state) - before), round);
  } else if (before >= kOfferDelay * whole && !state.mining().offered().empty()) {
    add_harvest(state.mining(), 0, round);
  }
  return round;
}

void MiningPlanner::absorb(const Brief& brief, pb::StrategyState& state, const pb::Round& round,
                           const TrackBests& bests) const {
  if (state.function_scope().phase() != Scope::RULES) others_.absorb(brief, state, round, bests);
  std::set<std::string_view> done;
  std::vector<pb::Window> next;
  for (int track = 0; track < round.tracks_size(); ++track) {
    const Kind& episode = round.tracks(track).module();
    const auto outcome = bests.find(track);
    if (episode.phase() != Scope::RULES || outcome == bests.end()) continue;
    take_in(episode, outcome->second, *state.mutable_mining(), done);
    if (outcome->second.cut()) continue;
    std::ranges::copy_if(
        outcome->second.mining().waiting(), std::back_inserter(next),
        [](const pb::Window& window) { return window.level() < kWindowWork.size(); });
  }
  if (done.empty() && next.empty()) return;
  auto& waiting = *state.mutable_mining()->mutable_waiting();
  waiting.erase(
      std::remove_if(waiting.begin(), waiting.end(),
                     [&](const pb::Window& window) { return done.contains(window.text()); }),
      waiting.end());
  waiting.Add(next.begin(), next.end());
  std::stable_sort(
      waiting.pointer_begin(), waiting.pointer_end(),
      [](const pb::Window* a, const pb::Window* b) { return a->level() < b->level(); });
  // Those that were cut short give way to new ones.
  const auto fresh = static_cast<int>(std::ranges::count(waiting, 0U, &pb::Window::level));
  const int kept = std::min(waiting.size(), fresh + kMostWaiting / 2);
  waiting.DeleteSubrange(kept, waiting.size() - kept);
}

std::vector<pb::Candidate> MiningPlanner::proposals(const pb::StrategyState& state) const {
  std::vector<pb::Candidate> all = others_.proposals(state);
  for (pb::Candidate& candidate : all) {
    // The score of a real build holds only for the rules that it had.
    if (!candidate.built()) *candidate.mutable_rules() = state.mining().rules();
  }
  return all;
}

}  // namespace optswarm
