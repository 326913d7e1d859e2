#include "search/shares.h"

#include <algorithm>
#include <array>

#include "search/edits.h"

namespace optswarm {
namespace {

using Scope = pb::FunctionScopeState;

struct Share {
  Phase phase;
  const char* part;
  /// Of the work, while nothing is known; and the same where builds are cheap.
  double share;
  double cheap_share;
  /// It starts as if it had this many whole compilations behind it.
  double delay;
};
constexpr std::array<Share, 6> kShares{{{Scope::CALLS, "calls", 0.20, 0.2, 0},
                                        {Scope::CONVENTIONS, "conventions", 0.15, 0, 1},
                                        {Scope::FLAGS, "flags", 0.12, 0.01, 0},
                                        {Scope::FUNCTIONS, "", 0.60, 0.4, 4},
                                        {Scope::HEAD, "head", 0.04, 0.2, 0.6},
                                        {Scope::TAIL, "endings", 0.04, 0.2, 0.8}}};
/// A trial's fixed cost, in instructions.
constexpr double kTrialOverhead = 25;
/// Whole compilations after which a phase's old gains are forgotten.
constexpr double kPhaseMemory = 12;
constexpr int kFewAttributes = 12;
/// From so many slots on, rounds are widened.
constexpr uint64_t kFleet = 4;
/// What a slot can do while a round waits for its longest step, in whole compilations.
constexpr double kSlotWork = 1.5;

}  // namespace

void book(Yield& yield, double work, double gain, double memory) {
  const double kept = memory / (memory + work);
  yield.set_work(yield.work() + work);
  yield.set_recent_work(yield.recent_work() * kept + work);
  yield.set_recent_gain(yield.recent_gain() * kept + gain);
}

double trial_work(const pb::FunctionPlan& function) {
  return function.instructions() + kTrialOverhead;
}

double whole_work(const pb::Candidate& candidate) {
  double whole = 1;
  for (const pb::FunctionPlan& function : candidate.functions()) whole += trial_work(function);
  return whole;
}

double slots_to_fill(const Brief& brief) {
  const bool widens = std::ranges::count(brief.options.without(), "widening") == 0;
  return widens && brief.slots >= kFleet ? static_cast<double>(brief.slots) : 0;
}

Shares::Shares(const Brief& brief, pb::StrategyState& state)
    : scope_(*state.mutable_function_scope()),
      whole_(whole_work(state.incumbent())),
      slots_(slots_to_fill(brief)) {
  double gain = 0;
  double work = 0;
  for (const Share& share : kShares) {
    gain += yield(share.phase).recent_gain();
    work += yield(share.phase).recent_work();
    spent_ += yield(share.phase).work();
  }
  // All earlier rounds weigh as much as this one, or a phase whose share grows would take all of
  // it.
  const double weight_of_past = round_work() / std::max(spent_, round_work());
  const double usual = (gain + 1) / (work + whole_);
  for (const Share& share : kShares) {
    if (std::ranges::count(brief.options.without(), share.part) != 0) continue;
    if (share.phase == Scope::CONVENTIONS &&
        std::ranges::all_of(state.incumbent().functions(),
                            [](const pb::FunctionPlan& one) { return one.conventions().empty(); }))
      continue;
    const Yield& past = yield(share.phase);
    const double rate =
        (past.recent_gain() + 2 * whole_ * usual) / (past.recent_work() + 2 * whole_);
    double delay = share.delay;
    // With many choices for each function, its first trials gain more than inlining does.
    if (brief.catalog.attributes_size() > kFewAttributes && share.phase == Scope::CALLS) delay = 1;
    if (brief.catalog.attributes_size() > kFewAttributes && share.phase == Scope::FUNCTIONS)
      delay = 0;
    // Once every inlining choice has had its turn, more turns mostly repeat them.
    const double one_turn_each = whole_ * (10 + brief.survey.calls_size() / 40.0);
    const bool stale =
        share.phase == Scope::CALLS && past.recent_gain() < 1 && past.work() > one_turn_each;
    claims_.push_back(
        {.phase = share.phase,
         .share = (builds_are_cheap(brief.catalog) ? share.cheap_share : share.share) *
                  std::clamp(rate / usual, 0.25, 4.0) * (stale ? one_turn_each / past.work() : 1),
         .work = (past.work() + delay * whole_) * weight_of_past});
  }
}

double Shares::round_work() const {
  // Each round waits for a whole-program step, so a large program has fewer, larger ones. On a
  // fleet, spare chains use that time.
  return std::max(kLeastRound * whole_, slots_ > 0
                                            ? slots_ * kSlotWork * whole_
                                            : spent_ * std::clamp(whole_ / 80'000, 0.125, 0.5));
}

double Shares::charged(Phase phase) const {
  const auto found = charged_.find(phase);
  return found != charged_.end() ? found->second : 0;
}

void Shares::pass_over(Phase phase, double work) {
  for (Claim& claim : claims_) claim.work += claim.phase == phase ? work : 0;
}

void Shares::close(Phase phase) {
  std::erase_if(claims_, [&](const Claim& claim) { return claim.phase == phase; });
}

std::optional<Phase> Shares::next(Phase except) const {
  const auto claim = std::ranges::min_element(claims_, {}, [&](const Claim& one) {
    return std::pair(one.phase == except, (one.work + charged(one.phase)) / one.share);
  });
  return claim->phase != except ? std::optional(claim->phase) : std::nullopt;
}

void Shares::settle() {
  for (const auto& [phase, work] : std::exchange(charged_, {}))
    book(yield(phase), work, 0, kPhaseMemory * whole_);
}

void Shares::credit(Phase phase, int64_t gain) {
  book(yield(phase), 0, static_cast<double>(std::max<int64_t>(gain, 0)), kPhaseMemory * whole_);
}

}  // namespace optswarm
