// The tasks that a search hands out, and how long they take.

#include <algorithm>
#include <cmath>

#include "coordinator/search.h"
#include "proto/episode_range.h"
#include "search/objective.h"
#include "search/shares.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Record = pb::SearchRecord;

constexpr int kSuspectLosses = 2;
/// The most work in one lease, unless one episode has more.
constexpr double kLeaseWork = 20'000;
/// From so many bytes on, a program gets head starts.
constexpr size_t kWorthHeadStart = 50'000;

}  // namespace

void Search::offer(uint64_t slots) {
  slots_ = slots;
  if (slots < 2 || record_.stage() != Record::PREPARING || !is_open() || head_starts_) return;
  head_starts_.emplace();
  const pb::SearchOptions& options = home_.job.spec().options();
  if (!record_.survey().empty() || options.scope() != "function" ||
      objective_of(options).is_timed() ||
      home_.blobs.stored_size(record_.program()) < kWorthHeadStart)
    return;
  for (uint32_t episode = 1; episode <= kHeadStarts; ++episode) tasks_.add(episode);
}

void Search::give_back(uint64_t stage, Range range) {
  for (uint64_t place = range.begin; stage == stage_ && place < range.end; ++place) {
    graph_.give_back(place);
    spread_.give_back(place);
    tasks_.give_back(place);
  }
}

bool Search::next_is_suspect() const {
  const auto lost = losses_.find(next());
  return lost != losses_.end() && lost->second >= kSuspectLosses;
}

bool Search::next_is_slow() const {
  const pb::Track* track = track_at(next());
  return track != nullptr && track->has_module() &&
         whole_work(record_.state().incumbent()) > kLeaseWork;
}

Range Search::take_range(uint64_t most) {
  if (!is_searching() || Spread::is_slice(next())) return {.begin = next(), .end = next() + 1};
  Range range{.begin = next(), .end = next()};
  const pb::Track* first = track_at(range.begin);
  // Steps of one kind differ much in time, so those on a large program go alone.
  const double whole = first->has_function() ? 0 : whole_work(record_.state().incumbent());
  double work = 0;
  const auto fits = [&](const pb::Track* track) {
    if (track == nullptr) return false;
    work += track->has_function()
                ? track->function().trials() * trial_work(track->function().start())
                : whole;
    return work <= kLeaseWork && track->module().kind() == first->module().kind();
  };
  fits(first);
  // A task that was on a lost worker goes alone, so that the guilty one stands out.
  do {
    graph_.take(range.end++);
  } while (range.end - range.begin < most && graph_.is_ready(range.end) &&
           fits(track_at(range.end)) && !losses_.contains(range.begin) &&
           !losses_.contains(range.end));
  return range;
}

void Search::add_episodes(Range range, bool may_spread, pb::Lease& lease) {
  pb::Episodes& episodes = *lease.mutable_episodes();
  episodes.set_first(record_.first() + range.begin);
  if (Spread::is_slice(range.begin)) {
    *episodes.add_tracks() = spread_.take(range.begin);
    parts_.supply(episodes);
    return;
  }
  *episodes.mutable_tracks() = slice(record_.round().tracks(), range.begin, range.end);
  for (pb::Track& track : *episodes.mutable_tracks()) {
    continue_chain(record_.round(), record_.bests(), track);
    if (track.module().kind() == pb::ModuleEpisode::SURVEY)
      track.mutable_module()->set_may_spread(may_spread);
  }
  parts_.supply(episodes);
  const pb::RoundContext& context = record_.round().context();
  const pb::Track& first = episodes.tracks(0);
  if (first.has_function()) {
    *episodes.mutable_context()->mutable_incumbent()->mutable_module() =
        context.incumbent().module();
    *episodes.mutable_context()->mutable_set_aside() = context.set_aside();
  } else {
    *episodes.mutable_context() = context;
  }
  lease.set_quiet(objective_of(lease.options()).is_timed() &&
                  first.module().kind() != pb::ModuleEpisode::LINK);
}

Range Search::take(uint64_t most, bool may_spread, std::optional<Millis> shortening,
                   pb::Lease& lease) {
  const Range range = take_range(most);
  lease.mutable_work()->set_job(home_.job.spec().id());
  lease.mutable_work()->set_search(key_);
  lease.mutable_work()->set_stage(stage_);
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
  if (is_searching()) {
    add_episodes(range, may_spread, lease);
    return range;
  }
  tasks_.take(range.begin);
  lease.mutable_work()->set_task(range.begin);
  if (closing_) {
    // It gets less if the last episodes ran late.
    const Millis left = Millis(budget().time_ms()) - Millis(record_.elapsed_ms()) - closing_time();
    if (shortening) shortening = std::clamp(left, 0ms, *shortening);
    closing_->describe(range.begin, slots_, shortening, lease);
    if (lease.has_episodes()) parts_.supply(*lease.mutable_episodes());
  } else if (record_.stage() == Record::DECIDING) {
    add_decision(lease);
  } else {
    add_preparation(range.begin, lease);
  }
  return range;
}

void Search::add_preparation(uint64_t task, pb::Lease& lease) {
  lease.mutable_prepare()->set_head_start(task);
  // Nothing waits for a head start, so it is never handed out again.
  if (task != 0) tasks_.finish(task);
  const auto& programs = home_.job.spec().programs();
  const auto entry = std::ranges::find(programs, name_, &pb::ProgramEntry::name);
  if (entry != programs.end() && entry->has_earlier())
    *lease.mutable_prepare()->mutable_earlier() = entry->earlier();
}

void Search::add_decision(pb::Lease& lease) const {
  pb::Decide& task = *lease.mutable_decide();
  *task.mutable_finalists() = record_.finalists();
  for (pb::Finalist& finalist : *task.mutable_finalists()) {
    if (known_verdict_ && !finalist.bitcode_digest().empty())
      *finalist.mutable_verdict() = *known_verdict_;
  }
  lease.set_quiet(!lease.options().run().empty());
  // A seed's winner must not depend on where an earlier run was interrupted.
  const bool replaceable =
      record_.provisional() && budget().episodes() != 0 && !home_.job.cancelled();
  task.set_bar(replaceable ? survey_.baseline() : record_.verdict_score());
}

void Search::blame(uint64_t stage, Range range) {
  for (uint64_t place = range.begin; stage == stage_ && place < range.end; ++place) {
    if (!is_due(place) || ++losses_[place] < kMostLosses) continue;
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
  Setback& setback = setbacks_[worker];
  ++setback.count;
  setback.complaint = complaint;
}

bool Search::shuns(uint64_t worker) const {
  const auto setback = setbacks_.find(worker);
  return setback != setbacks_.end() && setback->second.count >= kMostSetbacks;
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

void Search::note_time(const pb::Track& track, uint64_t busy_us) {
  const pb::ModuleEpisode& episode = track.module();
  if (episode.kind() == pb::ModuleEpisode::BUILD)
    build_ms_ = busy_us / 1000 / (episode.trials() + (episode.only_edits() ? 0 : 1));
  double& usual = episode_us_.at(episode.kind());
  const auto each = static_cast<double>(busy_us + 1);
  usual = usual == 0 ? each : (7 * usual + each) / 8;
}

std::optional<Clock::duration> Search::task_time() const {
  if (is_searching()) {
    const pb::Track* track = track_at(next());
    const double usual = track != nullptr ? episode_us_.at(track->module().kind()) : 0;
    if (usual != 0) return std::chrono::microseconds(std::llround(usual));
    // It goes alone until that is known.
    return survey_.build_ms() > 1000 ? std::optional(Millis(survey_.build_ms())) : std::nullopt;
  }
  return record_.stage() == Record::PREPARING ? std::nullopt : std::optional(closing_time());
}

Millis Search::closing_time() const {
  if (record_.survey().empty()) return 0ms;
  const pb::SearchOptions& options = home_.job.spec().options();
  const uint64_t builds =
      slots_ > 1 && Closing::builds_at_once(record_.state().incumbent(), options) ? 1 : 2;
  // Builds, which may be dearer than the baseline's, a new sandbox and the checks.
  const uint64_t usual = survey_.build_ms();
  return Millis(std::max(usual * (2 * builds + 1) / 2, builds * (usual / 2 + build_ms_)) + 70 +
                (options.no_compare() ? 0 : usual / 2) + survey_.check_ms());
}

}  // namespace optswarm
