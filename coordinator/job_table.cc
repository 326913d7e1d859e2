#include "coordinator/job_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "coordinator/memory.h"
#include "coordinator/soundness.h"
#include "proto/digest.h"
#include "search/objective.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

/// How long a blob waits for the job that will name it.
constexpr int64_t kBlobGraceSeconds = 3600;
constexpr size_t kLongestName = 200;
constexpr int kMostExtraActions = 256;

bool names_a_folder(const std::string& name) {
  return !name.empty() && name.size() <= kLongestName && name != "." && name != ".." &&
         std::ranges::none_of(name, [](unsigned char c) { return c == '/' || c < ' '; });
}

bool is_same(pb::JobSpec a, pb::JobSpec b) {
  a.clear_spent_ms();
  b.clear_spent_ms();
  return canonical_bytes(a) == canonical_bytes(b);
}

}  // namespace

pb::Response response_for(const Error& error) {
  pb::Response response;
  const auto* api = dynamic_cast<const ApiError*>(&error);
  response.set_code(error.status() == Exit::kUsage ? pb::Response::INVALID : pb::Response::FAILED);
  if (api != nullptr) response.set_code(api->code());
  response.set_error(error.what());
  return response;
}

void check_spec(const pb::JobSpec& spec, const JobRules& rules) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (spec.id().empty() || spec.id().size() > 64 || !std::ranges::all_of(spec.id(), is_plain)) {
    refuse("a job's id is 1 to 64 letters, digits, dots, dashes and underscores");
  }
  if (spec.compiler() != rules.compiler)
    refuse("the client has {}, and the coordinator {}", spec.compiler(), rules.compiler);
  const pb::SearchOptions& options = spec.options();
  if (std::ranges::count(rules.objectives, options.objective()) == 0) {
    refuse("unknown objective \"{}\"; there are {}", options.objective(),
           fmt::join(rules.objectives, ", "));
  }
  const Objective objective = objective_of(options);
  if (objective.is_timed() == options.run().empty() && !objective.counts_bytes())
    refuse("--objective runtime and --run 'CMD {{}}' go together");
  if (options.run().empty() &&
      (!options.more_runs().empty() || !options.figure().empty() || options.has_max_slowdown()))
    refuse("--figure and --max-slowdown need --run");
  if (options.has_max_slowdown() && (objective.is_timed() || !(options.max_slowdown() >= 0)))
    refuse("--max-slowdown is a share of 0 or more, for a search for size");
  rules.planner_for(options);
  if ((spec.budget().time_ms() == 0) == (spec.budget().episodes() == 0))
    refuse("a job's budget is either a time or a number of episodes");
  if (std::max({spec.budget().time_ms(), spec.spent_ms(), options.pass_timeout_ms(),
                options.check_timeout_ms()}) > kLongestMs)
    refuse("a job's times are at most ten years each");
  if (options.extra_actions_size() > kMostExtraActions)
    refuse("a job has at most {} extra actions", kMostExtraActions);
  if (spec.programs().empty()) refuse("a job needs a program");
  if (std::cmp_greater(spec.programs_size(), rules.most_programs)) {
    throw ApiError(pb::Response::OVER_LIMIT,
                   fmt::format("a job has at most {} programs, and this one has {}",
                               rules.most_programs, spec.programs_size()));
  }
  std::set<std::string> names;
  for (const pb::ProgramEntry& entry : spec.programs()) {
    if (!names_a_folder(entry.name()) || !names.insert(entry.name()).second)
      refuse("\"{}\" is no name for a program, or is taken", entry.name());
  }
}

JobTable::JobTable(Store& store, JobRules rules, ClusterStats& stats)
    : store_(store), rules_(std::move(rules)), stats_(stats), blobs_(store) {
  for (pb::JobRecord& record : store.jobs()) {
    // Its results stay, but this compiler cannot go on with another's search.
    if (record.spec().compiler() != rules_.compiler && record.finished_at() == 0)
      record.set_cancelled(true);
    auto job = load(record);
    if (record.spec().compiler() != rules_.compiler) job->advance(0ms, 0);
    place(std::move(job));
  }
}

std::unique_ptr<Job> JobTable::load(const pb::JobRecord& record) {
  return std::make_unique<Job>(Job::Home{.store = store_,
                                         .blobs = blobs_,
                                         .stats = stats_,
                                         .planner_for = rules_.planner_for,
                                         .memory = rules_.memory.get()},
                               record);
}

std::optional<std::string> JobTable::check_snapshot(const pb::JobSpec& spec) const {
  if (spec.snapshot() == 0 || spec.snapshot() == Memory::kLatest) return std::nullopt;
  if (!rules_.memory) refuse("there is no memory, and so no snapshot {}", spec.snapshot());
  const Memory::Summary summary = rules_.memory->summary();
  if (spec.snapshot() > summary.snapshot)
    refuse("the memory has no snapshot {}; its latest is {}", spec.snapshot(), summary.snapshot);
  if (spec.snapshot() >= summary.oldest_whole) return std::nullopt;
  return fmt::format("the memory has dropped entries since snapshot {}, so the winner may differ",
                     spec.snapshot());
}

void JobTable::place(std::unique_ptr<Job> job) {
  const std::string id = job->record.spec().id();
  running_.erase(id);
  finished_.erase(id);
  if (job->record.finished_at() != 0) {
    finished_[id] = {.record = job->record, .summary = job->status(Job::Detail::kSummary)};
    return;
  }
  // A newcomer starts level with the others, so that it does not have the cluster to itself.
  if (!running_.empty()) job->busy_us = UINT64_MAX;
  for (const auto& [other_id, other] : running_)
    job->busy_us = std::min(job->busy_us, other->busy_us);
  running_[id] = std::move(job);
}

void JobTable::write(Job& job) {
  if (job.dirty) store_.put_job(job.record);
  for (const auto& search : job.searches()) {
    if (search->dirty) store_.put_search(job.record.spec().id(), search->key(), search->record());
  }
}

std::vector<std::string> JobTable::submit(const pb::JobSpec& spec,
                                          const std::function<void(const Job&)>& replacing) {
  check_spec(spec, rules_);
  const std::optional<std::string> loss = check_snapshot(spec);
  for (const pb::ProgramEntry& entry : spec.programs()) {
    if (!entry.digest().empty() && !store_.has_blob(entry.digest())) {
      throw ApiError(pb::Response::NOT_FOUND,
                     fmt::format("the program {} has not been sent", entry.name()));
    }
  }
  save(replacing);
  const auto live = running_.find(spec.id());
  const auto ended = finished_.find(spec.id());
  if (live == running_.end() && running_.size() >= rules_.most_running_jobs) {
    throw ApiError(pb::Response::OVER_LIMIT,
                   fmt::format("the coordinator already has its limit of {} running jobs",
                               rules_.most_running_jobs));
  }
  pb::JobSpec before = ended != finished_.end() ? ended->second.record.spec() : pb::JobSpec();
  if (live != running_.end()) {
    before = live->second->record.spec();
    const auto failed = [](const auto& search) {
      return search->record().stage() == pb::SearchRecord::FAILED;
    };
    if (is_same(before, spec) && !live->second->record.cancelled() &&
        std::ranges::none_of(live->second->searches(), failed)) {
      return {"the job was under way, and resumes"};
    }
  }
  pb::JobRecord record;
  *record.mutable_spec() = spec;
  auto job = load(record);
  std::vector<std::string> notes = job->reopen(before);
  if (loss) notes.push_back(*loss);
  job->dirty = true;
  store_.transaction([&] {
    blobs_.save(rules_.calendar());
    write(*job);
  });
  if (live != running_.end()) replacing(*live->second);
  place(std::move(job));
  log::info("job {}: {} programs, by {} for {}", spec.id(), spec.programs_size(),
            spec.options().strategy(), spec.options().objective());
  return notes;
}

void JobTable::not_found(const std::string& id) {
  throw ApiError(pb::Response::NOT_FOUND, fmt::format("there is no job {}", id));
}

void JobTable::cancel(const std::string& id) {
  const auto job = running_.find(id);
  if (job == running_.end() && !finished_.contains(id)) not_found(id);
  if (job == running_.end() || !job->second->is_running()) return;
  job->second->record.set_cancelled(true);
  job->second->dirty = true;
}

void JobTable::erase(const std::string& id) {
  if (running_.contains(id)) refuse("job {} is running; cancel it first", id);
  if (!finished_.contains(id)) not_found(id);
  store_.delete_job(id);
  finished_.erase(id);
}

pb::JobStatus JobTable::status(const std::string& id, Job::Detail detail) {
  if (const auto job = running_.find(id); job != running_.end()) {
    pb::JobStatus status = job->second->status(detail);
    status.set_state("running");  // Until it is saved.
    return status;
  }
  const auto job = finished_.find(id);
  if (job == finished_.end()) not_found(id);
  return load(job->second.record)->status(detail);
}

std::vector<pb::JobStatus> JobTable::list() const {
  std::vector<pb::JobStatus> all;
  all.reserve(finished_.size() + running_.size());
  for (const auto& [id, job] : finished_) all.push_back(job.summary);
  for (const auto& [id, job] : running_) all.push_back(job->status(Job::Detail::kSummary));
  return all;
}

void JobTable::put_blob(const pb::Blob& blob) {
  if (digest_of(blob.content()) != blob.digest())
    refuse("the content does not match the digest \"{}\"", blob.digest());
  store_.put_blob(blob.digest(), blob.content(), rules_.calendar());
}

bool JobTable::save(const std::function<void(const Job&)>& ending) {
  std::vector<Job*> changed;
  for (const auto& [id, job] : running_) {
    if (!job->is_running()) {
      job->record.set_finished_at(std::max<int64_t>(rules_.calendar(), 1));
      job->dirty = true;
    }
    if (job->dirty ||
        std::ranges::any_of(job->searches(), [](const auto& search) { return search->dirty; }))
      changed.push_back(job.get());
  }
  if (changed.empty()) return false;
  store_.transaction([&] {
    blobs_.save(rules_.calendar());
    for (Job* job : changed) write(*job);
  });
  blobs_.saved();
  for (Job* job : changed) {
    job->dirty = false;
    for (const auto& search : job->searches()) search->dirty = false;
    if (job->is_running()) continue;
    log::info("job {}: {}", job->record.spec().id(),
              job->record.cancelled() ? "cancelled" : "done");
    ending(*job);
    place(std::move(running_[job->record.spec().id()]));
  }
  return true;
}

void JobTable::prune() {
  const int64_t now = rules_.calendar();
  std::vector<std::string> old;
  for (const auto& [id, job] : finished_) {
    if (rules_.retention &&
        std::chrono::seconds(now - job.record.finished_at()) > *rules_.retention)
      old.push_back(id);
  }
  for (const std::string& id : old) erase(id);
  store_.prune_blobs(now - kBlobGraceSeconds);
}

}  // namespace optswarm
