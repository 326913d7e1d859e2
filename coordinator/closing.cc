#include "coordinator/closing.h"

#include <algorithm>

#include "coordinator/soundness.h"
#include "proto/digest.h"
#include "search/edits.h"
#include "search/objective.h"
#include "search/shares.h"
#include "search/slices.h"

namespace optswarm {
namespace {

/// From this work on, a second sandbox saves more time than it takes to start.
constexpr double kWorthHalves = 2'000;
constexpr Millis kLongestSlice = 500ms;

/// The tasks that build and check a winner, by their number from the first.
enum Check : uint8_t { kComparison, kCommands, kIr, kBuild };

bool has_passes(const pb::FunctionPlan& function) { return !function.genome().actions().empty(); }

/// The half that rejects, or else the one that ran the user's commands, with what only the other
/// has found out.
pb::Verdict joined_verdict(const std::array<pb::Verdict, 2>& halves) {
  const bool first_rejects = !halves[0].rejected().empty();
  pb::Verdict whole = halves.at(first_rejects ? 0 : 1);
  const pb::Verdict& other = halves.at(first_rejects ? 1 : 0);
  if (!whole.has_comparison() && other.has_comparison())
    *whole.mutable_comparison() = other.comparison();
  if (!whole.has_machine_comparison() && other.has_machine_comparison())
    *whole.mutable_machine_comparison() = other.machine_comparison();
  if (!whole.build().has_proof() && other.build().has_proof())
    *whole.mutable_build()->mutable_proof() = other.build().proof();
  return whole;
}

/// The COMPARISON half of its two parts. Nothing unless the bitcode that was built has been
/// compared.
std::optional<pb::Verdict> joined_parts(pb::Verdict built, const pb::Verdict& of_ir) {
  if (built.has_comparison() || !built.rejected().empty()) return built;
  if (of_ir.build().bitcode() != built.build().bitcode()) return std::nullopt;
  if (!of_ir.rejected().empty()) {
    const pb::Build& build = built.build();
    *built.mutable_rejected() = of_ir.rejected();
    built.mutable_rejected(0)->set_object(build.has_linked() ? build.linked().content()
                                                             : build.object());
    built.clear_recipe();
    if (of_ir.has_recipe()) *built.mutable_recipe() = of_ir.recipe();
    return built;
  }
  if (!of_ir.has_comparison()) return std::nullopt;
  *built.mutable_comparison() = of_ir.comparison();
  return built;
}

}  // namespace

Closing::Closing(pb::Shortlist shortlist, TaskQueue& tasks) : shortlist_(std::move(shortlist)) {
  if (has_candidates() && shortlist_.candidates(0).function_scope() &&
      whole_work(shortlist_.candidates(0)) >= kWorthSlicing) {
    *shortlist_.mutable_shortened() = shortlist_.candidates(0);
    slices_ = slices_of(shortlist_.shortened(), has_passes);
  }
  for (uint64_t slice = 0; slice < slices_.size(); ++slice) tasks.add(slice);
  if (slices_.empty()) tasks.add(shortlist_task());
}

bool Closing::builds_at_once(const pb::Candidate& candidate, const pb::SearchOptions& options) {
  // Nothing may run beside a timing.
  return options.run().empty() && candidate.function_scope() &&
         whole_work(candidate) >= kWorthHalves;
}

bool Closing::compares_apart(const pb::SearchOptions& options, uint64_t slots) {
  // A build that is held to --max-stack departs from its recipe without saying so.
  return slots > 2 && !options.no_compare() && !options.has_max_stack();
}

void Closing::describe(uint64_t task, uint64_t slots, std::optional<Millis> shortening,
                       pb::Lease& lease) const {
  if (task > shortlist_task()) {
    pb::Finalist& half = *lease.mutable_decide()->add_finalists() = halved_.value();
    const uint64_t check = task - first_half_;
    half.set_half(check == kCommands ? pb::Finalist::COMMANDS : pb::Finalist::COMPARISON);
    if (check >= kIr) half.set_part(check == kIr ? pb::Finalist::IR : pb::Finalist::BUILD);
  } else if (task == shortlist_task()) {
    pb::Shortlist& shortlist = *lease.mutable_shortlist() = shortlist_;
    shortlist.set_may_spread(slots > 1 && has_candidates() &&
                             builds_at_once(shortlist.candidates(0), lease.options()));
    if (shortening) shortlist.set_time_ms(shortening->count());
    lease.set_quiet(objective_of(lease.options()).is_timed() || lease.options().has_max_slowdown());
  } else {
    pb::Track& track = *lease.mutable_episodes()->add_tracks();
    track = slice_track(pb::ModuleEpisode::SHORTEN, shortlist_.shortened(), slices_[task]);
    pb::ModuleEpisode& episode = *track.mutable_module();
    episode.set_steps(shortlist_.steps() / kStepsPerShortening / slices_.size() + 1);
    if (!shortening) return;
    const uint64_t at_once = std::clamp<uint64_t>(slots, 1, slices_.size());
    episode.set_time_ms(
        std::min<uint64_t>(kLongestSlice.count(), shortening->count() * at_once / slices_.size()));
  }
}

void Closing::take_slice(const std::vector<int>& slice, const pb::Outcome& outcome,
                         const Brief& brief) {
  check_slice(outcome, std::ssize(slice));
  for (int i = 0; i < std::ssize(slice); ++i) {
    pb::Genome& genome =
        *shortlist_.mutable_shortened()->mutable_functions(slice[i])->mutable_genome();
    if (outcome.has_crash()) {
      drop_unvetted(*genome.mutable_actions(), brief.catalog, brief.options);
    } else {
      genome = outcome.best().functions(i).genome();
    }
  }
}

void Closing::finish(const pb::LeaseResult& result, const Brief& brief, TaskQueue& tasks) {
  const uint64_t task = result.work().task();
  const bool is_slice = task < shortlist_task();
  if (is_slice && (result.outcomes().empty() || result.outcomes(0).cut())) return;
  tasks.finish(task);
  uint64_t& longest = step_us_.at(is_slice ? 0 : (task == shortlist_task() ? 1 : 2));
  longest = std::max(longest, result.busy_us());
  if (is_slice) {
    take_slice(slices_[task], result.outcomes(0), brief);
    if (tasks.is_done()) tasks.add(shortlist_task());
    return;
  }
  if (task > shortlist_task()) {
    const uint64_t check = task - first_half_;
    (check == kIr ? of_ir_.emplace() : halves_.at(check == kCommands ? 1 : 0)) = result.verdict();
    return;
  }
  finalists_.assign(result.finalists().begin(), result.finalists().end());
  if (finalists_.empty() || finalists_.back().half() == pb::Finalist::HALF_UNSPECIFIED) return;
  halved_ = std::move(finalists_.back());
  finalists_.pop_back();
  // A half from before a restart may be of another recipe, since a clock ends the shortening.
  first_half_ = shortlist_task() + 1 + (hash_of(canonical_bytes(halved_->recipe())) >> 2U);
  for (const Check check : compares_apart(brief.options, brief.slots)
                               ? std::vector{kCommands, kIr, kBuild}
                               : std::vector{kComparison, kCommands})
    tasks.add(first_half_ + check);
}

std::optional<pb::Finalist> Closing::joined() const {
  if (!halved_) return std::nullopt;
  pb::Finalist finalist;
  *finalist.mutable_recipe() = halved_->recipe();
  int builds = 0;
  for (const pb::Verdict& half : halves_) {
    if (half.build().bitcode().empty()) continue;
    const std::string digest = digest_of(half.build().bitcode());
    if (++builds == 2 &&
        (digest != finalist.bitcode_digest() || half.build().score() != finalist.score())) {
      // No build can give both, so the decision will drop it, and say why.
      finalist.mutable_bitcode_digest()->append(digest);
      return finalist;
    }
    finalist.set_bitcode_digest(digest);
    finalist.set_score(half.build().score());
  }
  if (builds == 0) return std::nullopt;
  const auto first = of_ir_ ? joined_parts(halves_[0], *of_ir_) : halves_[0];
  if (builds == 2 && first) *finalist.mutable_verdict() = joined_verdict({*first, halves_[1]});
  return finalist;
}

std::vector<pb::Finalist> Closing::finalists() const {
  std::vector<pb::Finalist> all = finalists_;
  if (std::optional<pb::Finalist> last = joined()) all.push_back(std::move(*last));
  const auto built =
      std::ranges::find_if(all, [](const pb::Finalist& f) { return !f.bitcode_digest().empty(); });
  // An earlier candidate's estimate is as hopeful as the first one's was.
  for (ptrdiff_t i = 1; built != all.end() && i < built - all.begin(); ++i)
    all[i].set_score(all[i].score() + std::max<int64_t>(0, built->score() - all[0].score()));
  // The first one's estimate is of no use once its shortened form has been built.
  if (built != all.end() && built != all.begin()) all.erase(all.begin());
  std::ranges::stable_sort(all, {}, [](const pb::Finalist& f) {
    return std::pair(f.score(), f.bitcode_digest().empty());
  });
  return all;
}

}  // namespace optswarm
