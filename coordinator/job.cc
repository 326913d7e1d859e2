#include "coordinator/job.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "coordinator/memory.h"
#include "proto/digest.h"
#include "proto/options.h"
#include "search/objective.h"

namespace optswarm {
namespace {

/// The share of a time budget that goes to shortening the winners.
constexpr double kShorteningShare = 0.04;
/// It is one task, for which a whole fleet waits.
constexpr Millis kLongestShortening = 2s;
/// How long a search's last steps may wait behind the leases of others that go on.
constexpr Millis kClosingSlack = 3s;
/// A link that does not fit gets so many times the work of one that does. It does not get all,
/// since it may never fit.
constexpr double kUrgency = 16;

/// A search's last steps are two builds, and checks that take at least as long as one.
constexpr int kClosingPerBuild = 3;
/// The presets, and the first trials of other choices.
constexpr uint32_t kOpeningRounds = 2;

/// The least is served first.
using Rank = std::tuple<bool, bool, double>;

Rank rank_of(const Search& search) {
  const uint32_t rounds = search.record().state().rounds();
  // Each gets its chance of a first gain before any gets more.
  const bool has_had_chance = rounds > kOpeningRounds || (rounds > 1 && search.has_gained());
  const bool is_content = rounds > 1 && search.fits();
  return {search.is_searching(), has_had_chance, search.share() * (is_content ? kUrgency : 1)};
}

/// What a search's episodes depend on. Release 0.1.0 also counted --check.
std::string key_of(const pb::JobSpec& spec, const pb::ProgramEntry& entry, bool with_check) {
  pb::SearchOptions options = spec.options();
  if (!with_check) options.clear_check();
  options.clear_directory();
  options.clear_pass_timeout_ms();
  options.clear_check_timeout_ms();
  return digest_of(fmt::format("{}/{}/{}/{}", entry.name(), entry.digest(), spec.compiler(),
                               canonical_bytes(options)));
}

}  // namespace

Job::Job(Home home, pb::JobRecord job_record) : record(std::move(job_record)), home_(home) {
  for (const pb::ProgramEntry& entry : record.spec().programs()) {
    if (!entry.digest().empty()) searches_.push_back(make_search(entry, /*anew=*/false));
  }
}

std::unique_ptr<Search> Job::make_search(const pb::ProgramEntry& entry, bool anew) {
  std::string key = key_of(record.spec(), entry, /*with_check=*/true);
  if (record.spec().options().check().empty() || !home_.store.search(record.spec().id(), key))
    key = key_of(record.spec(), entry, /*with_check=*/false);
  const auto stored = anew ? std::nullopt : home_.store.search(record.spec().id(), key);
  pb::SearchRecord fresh;
  fresh.set_program(entry.digest());
  const pb::SearchOptions& options = record.spec().options();
  if (!stored && home_.memory != nullptr && options.scope() == "function" &&
      !objective_of(options).is_timed())
    fresh.mutable_memory()->set_snapshot(snapshot());
  const Search::Home home{.job = record,
                          .planner = home_.planner_for(record.spec().options()),
                          .blobs = home_.blobs,
                          .stats = home_.stats,
                          .memory = home_.memory};
  auto search = std::make_unique<Search>(home, entry.name(), key, stored.value_or(fresh));
  search->dirty = !stored;
  return search;
}

uint64_t Job::snapshot() {
  const pb::JobSpec& spec = record.spec();
  // A job that is to repeat does not depend on the jobs before it, unless it asks to.
  const uint64_t usual = spec.budget().episodes() == 0 ? Memory::kLatest : 0;
  if (!snapshot_)
    snapshot_ =
        std::min(spec.has_snapshot() ? spec.snapshot() : usual, home_.memory->summary().snapshot);
  return *snapshot_;
}

std::vector<std::string> Job::reopen(const pb::JobSpec& before) {
  std::map<std::string, const pb::ProgramEntry*> earlier;
  for (const pb::ProgramEntry& entry : before.programs()) earlier[entry.name()] = &entry;
  std::vector<std::string> notes;
  auto slot = searches_.begin();
  for (const pb::ProgramEntry& entry : record.spec().programs()) {
    if (entry.digest().empty()) continue;
    std::unique_ptr<Search>& search = *slot++;
    const auto old = earlier.find(entry.name());
    std::string note;
    if (search->record().inexact() && record.spec().budget().episodes() != 0) {
      search = make_search(entry, /*anew=*/true);
      note = "its last run was by the clock, so it starts anew, to be reproducible";
    } else if (const pb::JobSpec& spec = record.spec();
               spec.has_snapshot() && spec.snapshot() != Memory::kLatest &&
               spec.snapshot() != search->record().memory().snapshot() && !search->dirty) {
      search = make_search(entry, /*anew=*/true);
      note = "its last run began from another snapshot of the memory, so it starts anew";
    } else if (search->dirty && old != earlier.end() && !old->second->digest().empty()) {
      const bool same_options =
          canonical_bytes(before.options()) == canonical_bytes(record.spec().options());
      note = fmt::format("{} changed since the last run, so it starts anew{}",
                         before.compiler() != record.spec().compiler()
                             ? "the compiler"
                             : (same_options ? "the input" : "the options"),
                         entry.has_earlier() ? ", from its earlier recipe" : "");
    }
    search->reopen();
    if (search->record().episodes() > 0) {
      note = fmt::format("{} after {} episodes",
                         search->record().has_finished_under() ? "already finished" : "resumes",
                         search->record().episodes());
    }
    if (!note.empty()) notes.push_back(entry.name() + ": " + note);
  }
  return notes;
}

bool Job::is_running() const {
  return std::ranges::any_of(searches_, [](const auto& search) { return search->is_open(); });
}

bool Job::needs_exec() const { return runs_commands(record.spec().options()); }

std::optional<Millis> Job::shortening_time(uint64_t slots) const {
  if (record.cancelled()) return 0ms;
  if (record.spec().budget().time_ms() == 0) return std::nullopt;
  const double at_once =
      std::min(1.0, static_cast<double>(slots) / static_cast<double>(searches_.size()));
  return std::min(
      kLongestShortening,
      Millis(std::llround(kShorteningShare * static_cast<double>(record.spec().budget().time_ms()) *
                          at_once)));
}

void Job::advance(Millis elapsed, uint64_t slots) {
  followers_.advance(searches_, Millis(record.spec().budget().time_ms()), slots);
  const auto lanes = static_cast<int64_t>(std::max<uint64_t>(slots, 1));
  const Millis shortening = shortening_time(slots).value_or(0ms);
  // One that gets no search has nothing to build, and only so many can begin at once.
  const auto has_begun = [](const Search& search) { return search.record().episodes() > 0; };
  const bool is_timed = objective_of(record.spec().options()).is_timed();
  int64_t beginners = lanes;
  Millis all{};
  Millis longest{};
  struct Turn {
    Search* search;
    Millis closing;
    std::pair<bool, Rank> order;
  };
  std::vector<Turn> turns;
  for (const auto& search : std::views::reverse(searches_)) {
    if (!search->is_open()) continue;
    Millis closing = search->closing_time() + shortening;
    longest = std::max(longest, closing);
    // Without a gain, one build will show that there is nothing to check.
    if (has_begun(*search) && !search->has_gained() && !is_timed) closing /= kClosingPerBuild;
    if (has_begun(*search) || beginners-- > 0) all += closing;
    const bool has_stopped = search->is_stopping() || !search->is_searching();
    turns.push_back({search.get(), closing, {has_stopped, rank_of(*search)}});
  }
  // They stop in turn, the best served first, so that the others get the time that those did not
  // need.
  std::ranges::stable_sort(turns, {}, &Turn::order);
  Millis from_here{};
  for (const auto& [search, closing, order] : turns) {
    if (has_begun(*search)) from_here += closing;
    const Millis own = (has_begun(*search) ? from_here / lanes : 0ms) + kClosingSlack;
    const Millis reserve = std::max(longest, std::min(all / lanes, own));
    // The budget is for searching, not for waiting for a worker.
    search->advance(slots > 0 ? elapsed : 0ms, reserve);
    if (slots == 0 && record.cancelled() && search->is_open()) search->settle();
  }
}

bool Job::has_tasks() const {
  return std::ranges::any_of(
      searches_, [](const auto& search) { return search->is_open() && search->queued() != 0; });
}

Search* Job::next(bool suspects, std::optional<uint64_t> worker) const {
  Search* best = nullptr;
  Rank best_rank;
  for (const auto& search : searches_) {
    if (!search->is_open()) continue;
    // The rank is the cheapest to ask for, and rules most out.
    const Rank own = rank_of(*search);
    if ((best != nullptr && own >= best_rank) || search->queued() == 0 ||
        (!suspects && search->next_is_suspect()) || (worker && search->shuns(*worker)))
      continue;
    best = search.get();
    best_rank = own;
  }
  return best;
}

Search* Job::next_spare(std::optional<uint64_t> worker) const {
  Search* best = nullptr;
  for (const auto& search : searches_) {
    if (search->has_spare_work() && !(worker && search->shuns(*worker)) &&
        (best == nullptr || search->share() < best->share()))
      best = search.get();
  }
  return best;
}

Search* Job::find(const std::string& key) const {
  const auto found = std::ranges::find(searches_, key, &Search::key);
  return found != searches_.end() ? found->get() : nullptr;
}

pb::JobStatus Job::status(Detail detail) const {
  pb::JobStatus job;
  job.set_id(record.spec().id());
  job.set_state(record.cancelled() ? "cancelled" : "done");
  if (is_running()) job.set_state("running");
  *job.mutable_options() = record.spec().options();
  *job.mutable_budget() = record.spec().budget();
  job.set_program_count(record.spec().programs_size());
  double logs = 0;
  int measured = 0;
  auto search = searches_.begin();
  for (const pb::ProgramEntry& entry : record.spec().programs()) {
    pb::ProgramStatus program;
    if (entry.digest().empty()) {
      program.set_status("failed");
      program.set_error(entry.error());
    } else {
      (*search++)->describe(program, detail == Detail::kAll);
    }
    job.set_episodes(job.episodes() + program.episodes());
    job.set_steps(job.steps() + program.steps());
    job.set_remembered_steps(job.remembered_steps() + program.remembered_steps());
    job.set_crashes(job.crashes() + program.crashes());
    job.set_elapsed_ms(std::max(job.elapsed_ms(), program.elapsed_ms()));
    if (program.best() > 0 && program.baseline() > 0 && program.status() != "failed") {
      logs +=
          std::log(static_cast<double>(program.baseline()) / static_cast<double>(program.best()));
      ++measured;
    }
    if (detail == Detail::kSummary) continue;
    program.mutable_entry()->set_name(entry.name());
    if (detail == Detail::kAll) (*program.mutable_entry() = entry).clear_earlier();
    *job.add_programs() = std::move(program);
  }
  job.set_ratio(std::exp(logs / std::max(measured, 1)));
  return job;
}

}  // namespace optswarm
