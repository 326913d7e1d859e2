// The tasks that a search hands out, and how long they take.

#include <algorithm>
#include <cmath>

#include "coordinator/search.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

using Record = pb::SearchRecord;

constexpr int kSuspectLosses = 2;
/// From so many bytes on, a program gets head starts.
constexpr size_t kWorthHeadStart = 50'000;
/// A program that builds so soon takes about as long to open, so its first surveys go together.
constexpr Millis kTinyBuild = 50ms;

}  // namespace

void Search::offer(uint64_t slots) {
  slots_ = slots;
  auto* preparation = in<Preparation>();
  if (slots < 2 || preparation == nullptr || !is_open() || preparation->has_planned()) return;
  const pb::SearchOptions& options = home_.job.spec().options();
  preparation->plan(record_.survey().empty() && options.scope() == "function" && !is_timed_ &&
                        home_.blobs.stored_size(record_.program()) >= kWorthHeadStart &&
                        !expects_to_recall(),
                    stage_.tasks);
}

void Search::give_back(uint64_t stage, Range range) {
  if (stage == kSpareStage) {
    spares_.abandon(range.begin);
    spare_mines_.abandon(range.begin, *record_.mutable_state());
  }
  for (uint64_t task = range.begin; stage == stage_.id && task < range.end; ++task)
    stage_.tasks.give_back(task);
}

bool Search::next_is_suspect() const {
  const auto lost = stage_.losses.find(next());
  return lost != stage_.losses.end() && lost->second >= kSuspectLosses;
}

bool Search::next_is_slow() const {
  const auto* round = in<OpenRound>();
  return round != nullptr && round->next_is_slow(record_, stage_.tasks);
}

void Search::head(pb::Lease& lease) const {
  lease.mutable_work()->set_job(home_.job.spec().id());
  lease.mutable_work()->set_search(key_);
  lease.mutable_work()->set_stage(stage_.id);
  lease.set_program(record_.program());
  lease.set_catalog(record_.catalog());
  *lease.mutable_options() = home_.job.spec().options();
  lease.set_build_ms(survey_.build_ms());
  lease.set_build_cpu_ms(survey_.build_cpu_ms());
  lease.set_check_ms(survey_.check_ms());
  lease.set_baseline(survey_.baseline());
  lease.set_name(name_);
  // The checks of a finished search get a budget of their own.
  const uint64_t spent = record_.has_finished_under() ? 0 : record_.elapsed_ms();
  if (budget().time_ms() != 0)
    lease.set_time_left_ms(budget().time_ms() - std::min(budget().time_ms(), spent));
}

Range Search::take(uint64_t most, bool may_spread, std::optional<Millis> shortening,
                   pb::Lease& lease) {
  head(lease);
  Range range{.begin = next(), .end = next() + 1};
  if (const auto* round = in<OpenRound>()) {
    range = round->take(record_, most, stage_.losses, stage_.tasks);
    *lease.mutable_episodes() = round->describe(record_, range, may_spread);
    const pb::Track* first = round->track_at(record_, range.begin);
    lease.set_quiet(first != nullptr && first->module().kind() != pb::ModuleEpisode::LINK &&
                    is_timed_);
  } else {
    stage_.tasks.take(range.begin);
    describe_task(range.begin, shortening, lease);
  }
  if (lease.has_episodes()) parts_.supply(*lease.mutable_episodes());
  return range;
}

void Search::describe_task(uint64_t task, std::optional<Millis> shortening, pb::Lease& lease) {
  lease.mutable_work()->set_task(task);
  if (const auto* closing = in<Closing>()) {
    // It gets less if the last episodes ran late.
    const Millis left = Millis(budget().time_ms()) - Millis(record_.elapsed_ms()) - closing_time();
    if (shortening) shortening = std::clamp(left, 0ms, *shortening);
    closing->describe(task, slots_, shortening, lease);
  } else if (const auto* deciding = in<Deciding>()) {
    // A seed's winner must not depend on where an earlier run was interrupted.
    const bool replaceable =
        record_.provisional() && budget().episodes() != 0 && !home_.job.cancelled();
    deciding->describe(record_, replaceable ? survey_.baseline() : record_.verdict_score(), lease);
  } else {
    Preparation::describe(task, entry(), lease);
    lease.mutable_prepare()->set_for_memory(record_.has_memory());
  }
}

void Search::blame(uint64_t stage, Range range) {
  for (uint64_t place = range.begin; stage == stage_.id && place < range.end; ++place) {
    if (!stage_.tasks.is_due(place) || ++stage_.losses[place] < kMostLosses) continue;
    const std::string cause =
        fmt::format("was set aside: {} workers were lost while they held it", kMostLosses);
    if (!is_searching()) {
      give_up("its last task " + cause);
      return;
    }
    pb::Outcome outcome;
    outcome.set_episode(record_.first() + place);
    outcome.mutable_crash()->set_action(fmt::format("episode {}", outcome.episode()));
    outcome.mutable_crash()->set_action_index(-1);
    outcome.mutable_crash()->set_cause(cause);
    count(outcome);
    close_round_if_done();
  }
}

void Search::note_setback(uint64_t worker, const std::string& complaint) {
  Setback& setback = stage_.setbacks[worker];
  ++setback.count;
  setback.complaint = complaint;
}

bool Search::shuns(uint64_t worker) const {
  const auto setback = stage_.setbacks.find(worker);
  return setback != stage_.setbacks.end() && setback->second.count >= kMostSetbacks;
}

void Search::wait_out(const std::string& obstacle, Millis elapsed, Millis patience) {
  if (obstacle.empty() || !is_open()) {
    stranded_for_.reset();
    return;
  }
  stranded_for_ = stranded_for_.value_or(0ms) + elapsed;
  if (*stranded_for_ >= patience)
    give_up(obstacle +
            "\n  no other worker can take over; once that is mended, the same command resumes");
}

void Search::note_time(uint64_t place, const pb::Track& track, const pb::Outcome& outcome) {
  const pb::ModuleEpisode& episode = track.module();
  if (!outcome.cut()) build_times_.note(place, episode, outcome.busy_us());
  if (track.has_module()) {
    log::trace("{}: {} for {} took {} ms of CPU time", name_,
               pb::ModuleEpisode::Kind_Name(episode.kind()),
               pb::FunctionScopeState::Phase_Name(episode.phase()), outcome.busy_us() / 1000);
  }
  double& usual = episode_us_.at(episode.kind());
  const auto each = static_cast<double>(build_times_.wall_us(outcome.busy_us()) + 1);
  usual = usual == 0 ? each : (7 * usual + each) / 8;
}

std::optional<Clock::duration> Search::task_time() const {
  if (const auto* round = in<OpenRound>()) {
    const pb::Track* track = round->track_at(record_, next());
    const double usual = track != nullptr ? episode_us_.at(track->module().kind()) : 0;
    if (usual != 0) return std::chrono::microseconds(std::llround(usual));
    if (track != nullptr && track->module().kind() == pb::ModuleEpisode::SURVEY &&
        Millis(survey_.build_ms()) <= kTinyBuild)
      return kTinyBuild;
    // It goes alone until that is known.
    return survey_.build_ms() > 1000 ? std::optional(Millis(survey_.build_ms())) : std::nullopt;
  }
  return record_.stage() == Record::PREPARING ? std::nullopt : std::optional(closing_time());
}

// Module passes, each function's code alone, and those that the memory has something better for.
Millis Search::opening_time() const { return Millis(2 * survey_.build_ms()); }

Millis Search::closing_time() const {
  if (record_.survey().empty()) return 0ms;
  const pb::SearchOptions& options = home_.job.spec().options();
  const pb::Candidate& best = record_.state().incumbent();
  // Before its first survey has ended, only a link is known to be large enough.
  const bool at_once = slots_ > 1 && (best.function_scope() || survey_.sections().empty()
                                          ? Closing::builds_at_once(best, options)
                                          : options.run().empty() && options.scope() == "function");
  return time_to_close(survey_, options, at_once, build_times_,
                       at_once && Closing::compares_apart(options, slots_));
}

void Search::add_means(Brief& known) const {
  known.slots = slots_;
  const Millis reserve = closing_time() + margin_;
  const Millis left = Millis(budget().time_ms()) - Millis(record_.elapsed_ms()) - reserve;
  known.builds_left = to_seconds(left) / to_seconds(build_times_.usual(survey_) + 1ms);
  log::trace("{}: it has time for {:.1f} builds, and keeps {} ms for the last steps", name_,
             *known.builds_left, reserve.count());
}

}  // namespace optswarm
