#include "worker/host/slot.h"

#include <algorithm>

#include "proto/digest.h"
#include "proto/episode_range.h"
#include "proto/options.h"
#include "system/instrumented.h"
#include "system/resources.h"
#include "system/signals.h"
#include "system/trouble.h"
#include "worker/episodes/decision.h"
#include "worker/host/copies.h"

namespace optswarm {
namespace {

constexpr Millis kPoll = 25ms;
/// For work whose cost is not known yet.
constexpr Millis kOpenLimit = 10min;
constexpr int kOutsideDeaths = 8;
/// LLVM's contexts never free constants or metadata, so a sandbox is replaced once it has grown to
/// this, or to twice its first size.
constexpr uint64_t kBloated = uint64_t{400} << 20;
/// A sandbox takes about 45 ms to start, which is little beside the check of a larger program.
constexpr uint64_t kSmallBuildMs = 200;
/// So many checks have a sandbox each, since a short job would not earn back one more.
constexpr uint64_t kChecksBeforeCopies = 4;

Millis stage_limit(const pb::Lease& lease) {
  if (!lease.has_episodes() && !lease.has_shortlist()) return kOpenLimit;
  const uint64_t given = lease.options().pass_timeout_ms();
  // Searches that release 0.1.0 began know only the wall time.
  const uint64_t build = lease.build_cpu_ms() != 0 ? lease.build_cpu_ms() : lease.build_ms();
  return given != 0 ? Millis(given) : std::max<Millis>(5s, Millis(25 * build));
}

/// How long a recalled task has to hand in what it has.
Millis grace(const pb::Lease& lease) {
  return std::clamp<Millis>(Millis(lease.build_ms()), 250ms, 1500ms);
}

pb::Task task_of(const pb::Lease& lease) {
  pb::Task task;
  *task.mutable_lease() = lease;
  return task;
}

void throw_if_error(const pb::Reply& reply) {
  if (reply.has_error())
    throw Error(reply.usage_error() ? Exit::kUsage : Exit::kFailed, reply.error());
}

}  // namespace

uint64_t default_memory_limit(unsigned slots) {
  constexpr uint64_t kLeast = uint64_t{256} << 20;
  constexpr uint64_t kMost = uint64_t{8} << 30;
  return std::clamp(usable_memory() / 10 * 8 / slots, kLeast, kMost);
}

Assignment assignment_for(const pb::Program& program, const pb::SearchOptions& options) {
  auto blob = std::make_shared<pb::Blob>();
  blob->set_content(canonical_bytes(program));
  blob->set_digest(digest_of(blob->content()));
  Assignment assignment{.lease = {}, .blobs = {blob}};
  assignment.lease.set_program(blob->digest());
  *assignment.lease.mutable_options() = options;
  return assignment;
}

Slot::~Slot() {
  if (kInstrumented) retire();
}

void Slot::perform(pb::Task task, const Assignment& assignment, Millis limit,
                   const OnReply& on_reply) {
  if (!sandbox_) {
    sandbox_ = std::make_unique<Sandbox>(options_.memory_limit);
    first_memory_ = 0;
    jobs_.clear();
    if (options_.metrics) options_.metrics->sandbox_starts.Increment();
  }
  jobs_.insert(assignment.lease.work().job());
  // Until it has answered in full, it is of no use for another task.
  std::unique_ptr<Sandbox> sandbox = std::move(sandbox_);
  sandbox->send(task, limit);
  std::optional<TimePoint> deadline;
  while (true) {
    if (*assignment.recalled || (assignment.lease.id() == 0 && stop_signal() != 0)) {
      sandbox->ask_to_stop();
      deadline = deadline.value_or(Clock::now() + grace(assignment.lease));
      if (Clock::now() > *deadline) throw Recalled{};
    }
    std::optional<pb::Reply> reply;
    try {
      reply = sandbox->receive(kPoll);
    } catch (const Trouble&) {
      if (sandbox->is_used()) throw Cluttered{};
      throw;
    }
    if (!reply) continue;
    if (options_.metrics && reply->has_usage()) options_.metrics->record(reply->usage());
    if (reply->has_missing_blobs()) {
      if (!task.blobs().empty() || assignment.blobs.empty())
        fail("the program did not reach its sandbox");
      for (const auto& blob : assignment.blobs) *task.add_blobs() = *blob;
      sandbox->send(task, limit);
      continue;
    }
    if (reply->has_outcome() || reply->has_finalist()) {
      on_reply(*reply);
      continue;
    }
    sandbox_ = std::move(sandbox);
    throw_if_error(*reply);
    on_reply(*reply);
    return;
  }
}

std::optional<pb::Crash> Slot::persist(const std::function<pb::Task()>& next_task,
                                       const Assignment& assignment, const OnReply& on_reply,
                                       const std::function<int()>& progress) {
  std::optional<pb::Crash> first;
  for (int outside = 0;;) {
    const int before = progress ? progress() : 0;
    pb::Task task = next_task();
    if (first) task.set_capture(first->action());
    // A hang is run again only for its reproducer, so it need not hang as long.
    const bool hung = first && is_hang(*first) && assignment.lease.has_episodes();
    try {
      const Millis limit = stage_limit(assignment.lease);
      perform(std::move(task), assignment,
              hung ? std::min(limit,
                              2 * grace(assignment.lease) + Millis(2 * assignment.lease.build_ms()))
                   : limit,
              on_reply);
      return std::nullopt;
    } catch (const Cluttered&) {
      continue;
    } catch (SandboxDied& death) {
      if (options_.metrics) options_.metrics->count_death(death.crash, death.outside);
      if (*assignment.recalled) throw Recalled{};
      const bool same_work = !progress || progress() == before;
      if (!same_work) first.reset();
      outside = same_work ? outside : 0;
      if (death.outside && ++outside < kOutsideDeaths) continue;
      if (first && hung) death.crash.set_cause(first->cause());
      if (first) return std::move(death.crash);
      first = std::move(death.crash);
    }
  }
}

pb::Reply Slot::call(pb::Task task, const Assignment& assignment) {
  task.mutable_lease()->MergeFrom(assignment.lease);
  pb::Reply answer;
  try {
    const auto crash = persist([&] { return task; }, assignment,
                               [&](pb::Reply& reply) { answer = std::move(reply); });
    if (crash && task.has_load())
      refuse("{}: {}{}", task.load().path(),
             crash->exhausted() ? "" : "it is damaged: ", describe(*crash));
    if (crash) fail("{}", describe(*crash));
  } catch (const Recalled&) {
    fail("interrupted");
  }
  return answer;
}

void Slot::prepare(const Assignment& assignment, pb::LeaseResult& result) {
  const auto crash =
      persist([&] { return task_of(assignment.lease); }, assignment,
              [&](pb::Reply& reply) { result.mutable_prepared()->Swap(reply.mutable_prepared()); });
  if (crash) fail("the baseline cannot be built: {}", describe(*crash));
}

void Slot::start_early(const Assignment& assignment, pb::LeaseResult& result) {
  try {
    perform(task_of(assignment.lease), assignment, kOpenLimit, [&](pb::Reply& reply) {
      if (reply.has_outcome()) result.add_outcomes()->Swap(reply.mutable_outcome());
    });
  } catch (const SandboxDied&) {
    result.set_handed_back(true);  // The episode itself will meet the crash, and report it.
  } catch (const Cluttered&) {
    result.set_handed_back(true);
  }
}

void Slot::run_episodes(const Assignment& assignment, pb::LeaseResult& result) {
  const pb::Episodes& all = assignment.lease.episodes();
  const uint64_t count = episode_count(all.tracks());
  const auto rest = [&] {
    pb::Task task = task_of(assignment.lease);
    pb::Episodes& episodes = *task.mutable_lease()->mutable_episodes();
    episodes.set_first(all.first() + result.outcomes_size());
    if (!result.outcomes().empty())
      *episodes.mutable_tracks() = slice(all.tracks(), result.outcomes_size(), count);
    return task;
  };
  const auto keep = [&](pb::Reply& reply) {
    if (reply.has_outcome()) result.add_outcomes()->Swap(reply.mutable_outcome());
  };
  while (std::cmp_less(result.outcomes_size(), count) && !*assignment.recalled) {
    auto crash = persist(rest, assignment, keep, [&] { return result.outcomes_size(); });
    if (!crash) break;
    const uint64_t episode = all.first() + result.outcomes_size();
    pb::Outcome& outcome = *result.add_outcomes();
    outcome.set_episode(episode);
    *outcome.mutable_crash() = std::move(*crash);
  }
}

void Slot::shortlist(const Assignment& assignment, pb::LeaseResult& result) {
  // After a crash, the finalists that came before it stand.
  persist(
      [&] {
        result.clear_finalists();
        return task_of(assignment.lease);
      },
      assignment,
      [&](pb::Reply& reply) {
        if (reply.has_finalist()) result.add_finalists()->Swap(reply.mutable_finalist());
      });
  result.set_handed_back(*assignment.recalled);
}

std::optional<pb::Verdict> Slot::verify_in_copy(const Assignment& assignment, pb::Task task) {
  const pb::Lease& lease = assignment.lease;
  // The sanitizers report only when a process ends in good order, which a copy does not.
  if (kInstrumented || lease.build_cpu_ms() == 0 || lease.build_cpu_ms() > kSmallBuildMs ||
      runs_commands(lease.options()) || task.verify().recipe().link() ||
      ++small_checks_ <= kChecksBeforeCopies)
    return std::nullopt;
  if (!original_) original_ = std::make_unique<Slot>(options_);
  ask_for_copy(task);
  pb::Verdict verdict;
  try {
    original_->perform(std::move(task), assignment, kOpenLimit,
                       [&](pb::Reply& reply) { verdict.Swap(reply.mutable_verdict()); });
  } catch (const SandboxDied&) {
    return std::nullopt;
  } catch (const Cluttered&) {
    return std::nullopt;
  }
  return verdict;
}

pb::Verdict Slot::verify_afresh(const Assignment& assignment, const pb::Finalist& finalist) {
  pb::Task task = task_of(assignment.lease);
  task.mutable_lease()->clear_decide();
  *task.mutable_verify() = finalist;
  for (const auto& blob : assignment.blobs) *task.add_blobs() = *blob;
  if (std::optional<pb::Verdict> verdict = verify_in_copy(assignment, task)) return *verdict;
  Slot fresh(options_);
  pb::Verdict verdict;
  const auto crash =
      fresh.persist([&] { return task; }, assignment,
                    [&](pb::Reply& reply) { verdict.Swap(reply.mutable_verdict()); });
  if (crash) *verdict.add_rejected() = *crash;
  for (std::string& leak : fresh.close()) leaks_.push_back(std::move(leak));
  return verdict;
}

void Slot::decide(const Assignment& assignment, pb::LeaseResult& result) {
  *result.mutable_verdict() = choose_winner(assignment.lease, [&](const pb::Finalist& finalist) {
    try {
      return verify_afresh(assignment, finalist);
    } catch (const Trouble&) {
      if (!sandbox_ || !sandbox_->has_scratch_files()) throw;
    }
    // The disk may have room for one copy of the program's files, but not for two.
    retire();
    return verify_afresh(assignment, finalist);
  });
  result.set_handed_back(*assignment.recalled);
}

pb::LeaseResult Slot::run(const Assignment& assignment) {
  const pb::Lease& lease = assignment.lease;
  const TimePoint begin = Clock::now();
  pb::LeaseResult result;
  result.set_lease(lease.id());
  *result.mutable_work() = lease.work();
  try {
    if (lease.prepare().head_start() != 0) {
      start_early(assignment, result);
    } else if (lease.has_prepare()) {
      prepare(assignment, result);
    }
    if (lease.has_episodes()) run_episodes(assignment, result);
    if (lease.has_shortlist()) shortlist(assignment, result);
    if (lease.has_decide()) decide(assignment, result);
  } catch (const Recalled&) {
    result.set_handed_back(true);
  } catch (const Trouble& trouble) {
    result.set_handed_back(true);
    result.set_trouble(trouble.what());
    retire();
  } catch (const Error& error) {
    result.set_error(error.what());
  }
  result.set_busy_us(
      std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - begin).count());
  if (sandbox_ && lease.has_episodes()) retire_if_bloated();
  return result;
}

void Slot::release(const std::string& job) {
  if (original_) original_->release(job);
  if (jobs_.erase(job) == 0 || !sandbox_) return;
  // Its caches are worth keeping for the other jobs, but whose files it has is not known.
  if (jobs_.empty() || sandbox_->has_scratch_files()) retire();
}

uint64_t Slot::memory() const { return sandbox_ ? resident_bytes(sandbox_->pid()) : 0; }

void Slot::retire_if_bloated() {
  const uint64_t memory = this->memory();
  if (options_.metrics) options_.metrics->sandbox_memory.Set(static_cast<double>(memory));
  if (first_memory_ == 0) {
    first_memory_ = memory;
    share_ = std::min(options_.memory_limit, default_memory_limit(options_.neighbours));
  }
  if (memory > std::min(std::max(kBloated, 2 * first_memory_), share_ / 4 * 3)) retire();
}

void Slot::retire() {
  if (!sandbox_) return;
  if (auto leak = sandbox_->close()) leaks_.push_back(std::move(*leak));
  sandbox_.reset();
}

std::vector<std::string> Slot::close() {
  retire();
  original_.reset();
  return std::exchange(leaks_, {});
}

}  // namespace optswarm
