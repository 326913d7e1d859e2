#include "coordinator/scheduler.h"

#include <algorithm>
#include <cmath>

#include "coordinator/memory.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

constexpr Millis kLongestTick = 1s;
constexpr Millis kSaveEvery = 1s;
constexpr Millis kPruneEvery = 5s;
constexpr Millis kLeaseTime = 1s;
constexpr uint64_t kLargestLease = 4096;
constexpr uint32_t kMostSlots = 4096;
/// A worker holds one lease for each slot, and one more to go on with.
constexpr size_t kLeasesPerSlot = 2;
/// Work that waits for less than this is not worth a new worker, which takes longer to start.
constexpr Millis kWorthAWorker = 10s;

/// The slots that would work off a search's queue in that time.
double slots_wanted_by(const Search& search) {
  const double each = to_seconds(search.task_time().value_or(1s)) / to_seconds(kWorthAWorker);
  return static_cast<double>(search.queued()) * std::min(each, 1.0);
}

}  // namespace

Scheduler::Scheduler(Store& store, JobRules rules, Ports ports, Millis timeout)
    : jobs_(store, std::move(rules), stats_), ports_(std::move(ports)), timeout_(timeout) {}

void Scheduler::on_message(WorkerId from, const pb::ToCoordinator& message) {
  const auto member = members_.find(from);
  if (message.has_hello()) {
    greet(from, message.hello());
  } else if (member == members_.end()) {
    refuse_worker(from, "this worker has not said hello", /*retry=*/true);
  } else {
    member->second.heard = now_;
    if (message.has_heartbeat()) on_heartbeat(from, member->second, message.heartbeat());
    if (message.has_result()) on_result(from, message.result());
    if (message.has_need_blob()) send_blob(from, message.need_blob());
    if (message.has_goodbye()) remove(from, /*lost=*/false);
  }
  dispatch();
}

void Scheduler::refuse_worker(WorkerId id, const std::string& reason, bool retry) {
  pb::ToWorker message;
  message.mutable_refusal()->set_reason(reason);
  message.mutable_refusal()->set_retry(retry);
  ports_.send(id, std::move(message));
  ports_.drop(id);
}

void Scheduler::greet(WorkerId id, const pb::Hello& hello) {
  remove(id, /*lost=*/false);
  std::string reason;
  if (hello.protocol() != kProtocolVersion) {
    reason = fmt::format("the worker speaks protocol {}, and the coordinator protocol {}",
                         hello.protocol(), kProtocolVersion);
  } else if (hello.compiler() != jobs_.rules().compiler) {
    reason = fmt::format("the worker has {}, and the coordinator {}", hello.compiler(),
                         jobs_.rules().compiler);
  } else if (hello.slots() == 0 || hello.slots() > kMostSlots) {
    reason = fmt::format("a worker has 1 to {} slots", kMostSlots);
  }
  if (!reason.empty()) {
    log::warning("refused worker {}: {}", hello.name(), reason);
    refuse_worker(id, reason, /*retry=*/false);
    return;
  }
  log::info("worker {} joined with {} slots", hello.name(), hello.slots());
  members_[id] = {.hello = hello, .heard = now_};
  hungry_.insert(id);
  count_slots();
  pb::ToWorker message;
  message.mutable_welcome()->set_heartbeat_ms(std::min<Millis>(timeout_ / 5, 2s).count());
  message.mutable_welcome()->set_timeout_ms(timeout_.count());
  ports_.send(id, std::move(message));
  if (ports_.joined) ports_.joined(id, hello);
}

void Scheduler::count_slots() {
  slots_ = exec_slots_ = 0;
  for (const auto& [id, member] : members_) {
    if (!member.takes_work()) continue;
    slots_ += member.hello.slots();
    exec_slots_ += member.hello.allow_exec() ? member.hello.slots() : 0;
  }
}

void Scheduler::on_heartbeat(WorkerId id, Member& member, const pb::Heartbeat& heartbeat) {
  for (const uint64_t lease : heartbeat.leases()) {
    if (member.leases.contains(lease)) leases_.at(lease).deadline = now_ + timeout_;
  }
  if (heartbeat.draining() && !std::exchange(member.draining, true)) count_slots();
  set_trouble(id, member, heartbeat.trouble());
  send_heartbeat(id, member);
}

void Scheduler::send_heartbeat(WorkerId id, Member& member) {
  std::erase_if(member.jobs, [&](const auto& job) { return !jobs_.running().contains(job.first); });
  pb::ToWorker message;
  pb::Heartbeat& heartbeat = *message.mutable_heartbeat();
  for (const auto& [job, lease] : member.jobs) heartbeat.add_leases(lease);
  ports_.send(id, std::move(message));
}

void Scheduler::send_blob(WorkerId to, const std::string& digest) {
  pb::ToWorker message;
  message.mutable_blob()->set_digest(digest);
  try {
    message.mutable_blob()->set_content(jobs_.blobs().find(digest).value_or(""));
  } catch (const Error& error) {
    // Without their program, its searches could only be handed back for ever.
    for (const auto& [id, job] : jobs_.running()) {
      for (const auto& search : job->searches()) {
        if (search->record().program() == digest || search->record().catalog() == digest)
          search->give_up(error.what());
      }
    }
  }
  ports_.send(to, std::move(message));
}

void Scheduler::on_result(WorkerId from, const pb::LeaseResult& result) {
  Member& member = members_.at(from);
  member.episodes += result.outcomes_size();
  // It counts whichever lease it came by, even one that has expired.
  const auto job = jobs_.running().find(result.work().job());
  Search* search =
      job != jobs_.running().end() ? job->second->find(result.work().search()) : nullptr;
  const uint64_t stage = search != nullptr ? search->stage() : 0;
  if (!result.trouble().empty() && member.trouble.empty()) {
    set_trouble(from, member, result.trouble());
    if (search != nullptr && stage == result.work().stage())
      search->note_setback(from, member.complaint());
  }
  if (search != nullptr) {
    job->second->busy_us += result.busy_us();
    try {
      search->on_result(result);
    } catch (const Error& error) {
      search->give_up(error.what());
    }
  }
  const auto lease = leases_.find(result.lease());
  if (member.leases.contains(result.lease()) && lease->second.stage == result.work().stage())
    end_lease(result.lease());
  if (search == nullptr) return;
  if (search->stage() != stage || search->is_stopping()) recall_stale();
  if (!search->is_open() && !job->second->is_running()) save();
}

void Scheduler::end_lease(uint64_t id) {
  const Lease lease = leases_.extract(id).mapped();
  if (!lease.doubled && lease.search != nullptr) lease.search->give_back(lease.stage, lease.range);
  members_.at(lease.worker).leases.erase(id);
  hungry_.insert(lease.worker);
}

void Scheduler::on_disconnect(WorkerId worker) {
  remove(worker, /*lost=*/true);
  dispatch();
}

void Scheduler::remove(WorkerId id, bool lost) {
  const auto member = members_.find(id);
  if (member == members_.end()) return;
  const std::vector<uint64_t> held(member->second.leases.begin(), member->second.leases.end());
  lost &= !member->second.draining;
  if (lost) {
    log::warning("lost worker {}; its {} leases go to others", member->second.hello.name(),
                 held.size());
    stats_.leases_expired += held.size();
  } else {
    log::info("worker {} left", member->second.hello.name());
  }
  for (size_t i = 0; i < held.size(); ++i) {
    const Lease lease = leases_.at(held[i]);
    end_lease(held[i]);
    if (lost && i < member->second.hello.slots() && lease.search != nullptr)
      lease.search->blame(lease.stage, lease.range);
  }
  members_.erase(member);
  hungry_.erase(id);
  count_slots();
}

void Scheduler::recall(uint64_t id, Lease& lease) {
  if (std::exchange(lease.recalled, true)) return;
  pb::ToWorker message;
  message.mutable_recall()->add_leases(id);
  ports_.send(lease.worker, std::move(message));
}

void Scheduler::forget_leases(const Job& job) {
  for (auto& [id, lease] : leases_) {
    if (lease.job != &job) continue;
    recall(id, lease);
    lease.job = nullptr;
    lease.search = nullptr;
  }
}

void Scheduler::recall_stale() {
  std::set<const Search*> awaited;
  for (auto& [id, lease] : leases_) {
    if (lease.search == nullptr) continue;
    const bool current = lease.is_spare()
                             ? lease.search->is_searching()
                             : lease.search->is_open() && lease.stage == lease.search->stage();
    if (current && lease.search->is_stopping()) awaited.insert(lease.search);
    if (!current || lease.search->is_stopping()) recall(id, lease);
  }
  for (const auto& [id, job] : jobs_.running()) {
    for (const auto& search : job->searches()) {
      if (search->is_stopping() && (!awaited.contains(search.get()) || search->has_waited_enough()))
        search->conclude();
    }
  }
}

void Scheduler::expire() {
  std::vector<uint64_t> gone;
  for (const auto& [id, member] : members_) {
    if (now_ - member.heard > timeout_) gone.push_back(id);
  }
  for (const WorkerId id : std::exchange(gone, {})) {
    remove(id, /*lost=*/true);
    ports_.drop(id);
  }
  for (auto& [id, lease] : leases_) {
    if (now_ > lease.deadline) gone.push_back(id);
  }
  stats_.leases_expired += gone.size();
  for (const uint64_t id : gone) end_lease(id);
}

void Scheduler::double_overdue() {
  std::set<WorkerId> idle;
  for (const WorkerId id : hungry_) {
    const Member& member = members_.at(id);
    if (member.takes_work() && tasks_of(member) < member.hello.slots()) idle.insert(id);
  }
  if (idle.empty()) return;
  for (auto& [id, lease] : leases_) {
    // A worker with an idle slot is no straggler, unless it has fallen silent.
    const bool silent = now_ - members_.at(lease.worker).heard > timeout_ / 4;
    const bool others_wait = idle.size() > idle.count(lease.worker);
    if (lease.search == nullptr || lease.doubled || lease.suspect || lease.is_spare() ||
        !others_wait || (now_ < lease.overdue && !silent))
      continue;
    lease.doubled = true;
    lease.search->give_back(lease.stage, lease.range);
  }
}

void Scheduler::share_slots() {
  uint64_t open = 0;
  for (const auto& [id, job] : jobs_.running())
    open += std::ranges::count_if(job->searches(),
                                  [](const auto& one) { return one->is_open() && !one->waits(); });
  open_searches_ = std::max<uint64_t>(open, 1);
  for (const auto& [id, job] : jobs_.running()) {
    for (const auto& search : job->searches()) search->offer(slots_for(*job) / open_searches_);
  }
}

void Scheduler::tick(Millis elapsed) {
  elapsed = std::clamp<Millis>(elapsed, 0ms, kLongestTick);
  now_ += elapsed;
  expire();
  bool ended = false;
  std::set<const Job*> served;
  for (const auto& [id, member] : members_) {
    auto lease = member.leases.begin();
    for (uint32_t slot = 0; slot < member.hello.slots() && lease != member.leases.end(); ++slot)
      served.insert(leases_.at(*lease++).job);
  }
  share_slots();
  for (const auto& [id, job] : jobs_.running()) {
    wait_out_trouble(*job, elapsed);
    // A job's clock stands still while all slots work for others.
    const bool waits = !served.empty() && !served.contains(job.get()) && !job->record.cancelled();
    job->advance(waits ? 0ms : elapsed, slots_for(*job));
  }
  recall_stale();
  for (const auto& [id, job] : jobs_.running()) ended |= !job->is_running();
  dispatch();
  double_overdue();
  dispatch();
  if ((ended && store_error_.empty()) || now_ - saved_at_ >= kSaveEvery) save();
}

void Scheduler::save() {
  saved_at_ = now_;
  const auto save_jobs = [this] {
    return jobs_.save([this](const Job& job) { forget_leases(job); });
  };
  try {
    if (ports_.around_save) {
      ports_.around_save(save_jobs);
    } else {
      save_jobs();
    }
    if (now_ - pruned_at_ >= kPruneEvery) {
      pruned_at_ = now_;
      jobs_.prune();
    }
    store_error_.clear();
  } catch (const Error& error) {
    ++stats_.store_errors;
    if (std::exchange(store_error_, error.what()).empty())
      log::error("cannot save: {}", store_error_);
  }
  const auto has_ended = [&](const auto& job) { return !jobs_.running().contains(job.first); };
  for (auto& [id, member] : members_) {
    if (std::ranges::any_of(member.jobs, has_ended)) send_heartbeat(id, member);
  }
}

size_t Scheduler::tasks_of(const Member& member) const {
  return std::ranges::count_if(member.leases,
                               [&](uint64_t id) { return !leases_.at(id).is_spare(); });
}

void Scheduler::dispatch() {
  dispatch_tasks();
  const auto has_idle_slot = [&](WorkerId id) {
    return members_.at(id).leases.size() < members_.at(id).hello.slots();
  };
  const auto has_spares = [](const auto& entry) { return entry.second->next_spare() != nullptr; };
  if (slots_ < 2 || std::ranges::none_of(hungry_, has_idle_slot) ||
      std::ranges::none_of(jobs_.running(), has_spares))
    return;
  for (const WorkerId id : hungry_) {
    Member& member = members_.at(id);
    while (member.takes_work() && member.leases.size() < member.hello.slots()) {
      if (!grant_spare(id, member)) break;
    }
  }
}

void Scheduler::dispatch_tasks() {
  const auto has_work = [](const auto& entry) { return entry.second->has_tasks(); };
  // Every idle slot gets a lease before any gets one in advance.
  for (size_t depth = 1; depth <= kLeasesPerSlot; ++depth) {
    for (auto next = hungry_.begin(); next != hungry_.end();) {
      if (std::ranges::none_of(jobs_.running(), has_work)) return;
      Member& member = members_.at(*next);
      while (member.takes_work() && member.leases.size() < depth * member.hello.slots() &&
             grant(*next, member)) {
      }
      const bool full =
          !member.takes_work() || member.leases.size() >= kLeasesPerSlot * member.hello.slots();
      next = full ? hungry_.erase(next) : std::next(next);
    }
  }
}

bool Scheduler::grant(WorkerId id, Member& member) {
  const bool in_advance = member.leases.size() >= member.hello.slots();
  const bool holds_suspect =
      std::ranges::any_of(member.leases, [&](uint64_t held) { return leases_.at(held).suspect; });
  Job* job = nullptr;
  Search* search = nullptr;
  for (const auto& [name, other] : jobs_.running()) {
    if ((other->needs_exec() && !member.hello.allow_exec()) ||
        (job != nullptr && other->busy_us >= job->busy_us))
      continue;
    Search* next = other->next(/*suspects=*/!holds_suspect && !in_advance, id);
    if (next != nullptr) std::tie(job, search) = std::pair(other.get(), next);
  }
  if (job == nullptr) return false;
  // A round's last tasks wait for whichever worker is free first, and none waits behind a slow
  // step.
  const uint64_t slots = slots_for(*job);
  const auto is_slow = [&](uint64_t held) { return leases_.at(held).slow; };
  if (in_advance && slots > member.hello.slots() &&
      (search->queued() < slots / 2 + 1 || std::ranges::all_of(member.leases, is_slow)))
    return false;

  // Leases shrink towards a round's end, so that all slots finish together. The more other
  // searches there are to fill them, the less they need to.
  const auto each = search->task_time();
  const uint64_t for_a_second =
      each ? static_cast<uint64_t>(kLeaseTime / std::max<Clock::duration>(*each, 1us)) : 1;
  const uint64_t even = search->queued() * open_searches_ / (2 * slots);
  const uint64_t most = std::clamp<uint64_t>(std::min(for_a_second, even), 1, kLargestLease);
  pb::ToWorker message;
  const bool suspect = search->next_is_suspect();
  const bool slow = search->next_is_slow();
  const Range range = search->take(most, /*may_spread=*/slots > 1, job->shortening_time(slots),
                                   *message.mutable_lease());
  const auto expected =
      std::chrono::ceil<Millis>(each.value_or(1s) * static_cast<int64_t>(range.end - range.begin)) +
      (search->is_searching() ? 0ms : job->shortening_time(slots).value_or(2s));
  const Lease lease{.worker = id,
                    .job = job,
                    .search = search,
                    .stage = search->stage(),
                    .range = range,
                    .deadline = now_ + timeout_,
                    .overdue = now_ + 2 * expected + (in_advance ? 500ms : 250ms),
                    .suspect = suspect,
                    .slow = slow};
  send_lease(member, lease, std::move(message));
  return true;
}

bool Scheduler::grant_spare(WorkerId id, Member& member) {
  Job* job = nullptr;
  Search* search = nullptr;
  for (const auto& [name, other] : jobs_.running()) {
    if ((other->needs_exec() && !member.hello.allow_exec()) ||
        (job != nullptr && other->busy_us >= job->busy_us))
      continue;
    if (Search* next = other->next_spare(id)) std::tie(job, search) = std::pair(other.get(), next);
  }
  if (job == nullptr) return false;
  pb::ToWorker message;
  const Lease lease{.worker = id,
                    .job = job,
                    .search = search,
                    .stage = Search::kSpareStage,
                    .range = search->take_spare(*message.mutable_lease()),
                    .deadline = now_ + timeout_,
                    .overdue = {}};
  send_lease(member, lease, std::move(message));
  return true;
}

void Scheduler::send_lease(Member& member, const Lease& lease, pb::ToWorker message) {
  message.mutable_lease()->set_id(next_lease_);
  leases_[next_lease_] = lease;
  member.jobs[lease.job->record.spec().id()] = next_lease_;
  member.leases.insert(next_lease_++);
  ++stats_.leases_granted;
  ports_.send(lease.worker, std::move(message));
}

ClusterStats Scheduler::stats() const {
  ClusterStats stats = stats_;
  stats.workers = members_.size();
  stats.slots = slots_;
  for (const auto& [id, member] : members_) {
    stats.wanted_slots += std::min<size_t>(tasks_of(member), member.hello.slots());
    stats.busy_slots += std::min<size_t>(member.leases.size(), member.hello.slots());
    stats.workers_in_trouble += member.trouble.empty() ? 0 : 1;
  }
  double wanted = 0;
  for (const auto& [id, job] : jobs_.running()) {
    stats.ratios[id] = job->status(Job::Detail::kSummary).ratio();
    for (const auto& search : job->searches()) {
      stats.queued_episodes += search->queued();
      wanted += slots_wanted_by(*search);
    }
  }
  stats.wanted_slots += std::llround(std::ceil(wanted));
  if (const auto& memory = jobs_.rules().memory) {
    const Memory::Summary summary = memory->summary();
    stats.memory.entries = summary.entries;
    stats.memory.bytes = summary.bytes;
    stats.memory.limit = memory->limit();
    stats.memory.errors = memory->errors();
  }
  stats.finished_jobs = jobs_.finished();
  return stats;
}

}  // namespace optswarm
