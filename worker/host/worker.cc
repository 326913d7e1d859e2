#include "worker/host/worker.h"

#include <algorithm>

#include "proto/digest.h"
#include "proto/options.h"

namespace optswarm {
namespace {

constexpr Millis kGreetingTimeout = 5s;

std::vector<std::string> digests_of(const pb::Lease& lease) {
  if (lease.catalog().empty()) return {lease.program()};
  return {lease.program(), lease.catalog()};
}

}  // namespace

Worker::Worker(pb::Hello hello, Ports ports, size_t cache_bytes)
    : hello_(std::move(hello)),
      ports_(std::move(ports)),
      health_(ports_.room, ports_.watchful),
      blobs_(cache_bytes),
      last_program_(hello_.slots()) {}

void Worker::on_connect() {
  connected_ = true;
  silence_ = {};
  pb::ToCoordinator message;
  *message.mutable_hello() = hello_;
  if (!draining_) ports_.send(std::move(message));
}

void Worker::on_disconnect() {
  connected_ = false;
  welcome_.reset();
  asked_for_.clear();
  waiting_.clear();
  for (auto& [slot, running] : running_) {
    running.lease = 0;
    *running.recalled = true;
  }
  release_jobs({});
}

void Worker::on_message(const pb::ToWorker& message) {
  silence_ = {};
  // An empty message stands for a piece of a long one.
  if (message.has_blob() || message.message_case() == pb::ToWorker::MESSAGE_NOT_SET)
    unanswered_ = {};
  if (message.has_welcome()) welcome_ = message.welcome();
  if (message.has_welcome() && !trouble().empty()) send_heartbeat();
  if (message.has_heartbeat()) release_jobs(message.heartbeat());
  if (message.has_lease()) accept(message.lease());
  if (message.has_blob()) accept(message.blob());
  if (message.has_recall())
    recall([&](uint64_t id) { return std::ranges::count(message.recall().leases(), id) != 0; });
  if (message.has_refusal()) {
    on_disconnect();
    if (message.refusal().retry()) {
      on_connect();
    } else {
      refusal_ = message.refusal().reason();
    }
  }
  start_ready();
}

void Worker::accept(const pb::Lease& lease) {
  if (draining_ || !trouble().empty() || (runs_commands(lease.options()) && !hello_.allow_exec())) {
    hand_back(lease);
    return;
  }
  jobs_[lease.work().job()] = lease.id();
  Assignment& assignment = waiting_.emplace_back(Assignment{.lease = lease});
  for (const std::string& digest : digests_of(lease)) {
    if (const auto* blob = blobs_.find(digest)) {
      assignment.blobs.push_back(*blob);
    } else if (asked_for_.insert(digest).second) {
      pb::ToCoordinator message;
      message.set_need_blob(digest);
      ports_.send(std::move(message));
    }
  }
}

void Worker::accept(const pb::Blob& blob) {
  if (asked_for_.erase(blob.digest()) == 0) return;
  const auto shared = std::make_shared<const pb::Blob>(blob);
  const bool sound = digest_of(blob.content()) == blob.digest();
  if (sound) blobs_.put(blob.digest(), shared, blob.content().size());
  std::set<uint64_t> stranded;
  for (Assignment& assignment : waiting_) {
    const bool has_it = std::ranges::any_of(
        assignment.blobs, [&](const auto& held) { return held->digest() == blob.digest(); });
    if (has_it || std::ranges::count(digests_of(assignment.lease), blob.digest()) == 0) continue;
    assignment.blobs.push_back(shared);
    if (!sound) stranded.insert(assignment.lease.id());
  }
  recall([&](uint64_t id) { return stranded.contains(id); });
}

void Worker::recall(const std::function<bool(uint64_t)>& wanted) {
  for (auto& [slot, running] : running_) {
    if (wanted(running.lease)) *running.recalled = true;
  }
  waiting_.remove_if([&](const Assignment& assignment) {
    if (!wanted(assignment.lease.id())) return false;
    hand_back(assignment.lease);
    return true;
  });
}

void Worker::hand_back(const pb::Lease& lease) {
  pb::ToCoordinator message;
  message.mutable_result()->set_lease(lease.id());
  *message.mutable_result()->mutable_work() = lease.work();
  message.mutable_result()->set_handed_back(true);
  message.mutable_result()->set_trouble(trouble());
  ports_.send(std::move(message));
}

void Worker::start_ready() {
  for (auto next = waiting_.begin(); next != waiting_.end() && running_.size() < hello_.slots();) {
    if (next->blobs.size() < digests_of(next->lease).size()) {
      ++next;
      continue;
    }
    // Nothing overtakes a quiet lease, or it might wait for ever.
    if (!running_.empty() && (next->lease.quiet() || running_.begin()->second.quiet)) return;
    std::optional<size_t> chosen;
    for (size_t slot = 0; slot < hello_.slots(); ++slot) {
      if (!running_.contains(slot) && (!chosen || last_program_[slot] == next->lease.program()))
        chosen = slot;
    }
    const size_t slot = chosen.value_or(0);
    last_program_[slot] = next->lease.program();
    running_[slot] = {
        .lease = next->lease.id(), .recalled = next->recalled, .quiet = next->lease.quiet()};
    jobs_.try_emplace(next->lease.work().job(), next->lease.id());
    ports_.start(slot, std::move(*next));
    next = waiting_.erase(next);
  }
}

void Worker::on_slot_done(size_t slot, pb::LeaseResult result) {
  const bool wanted = running_.at(slot).lease != 0;
  running_.erase(slot);
  const std::string met = result.trouble();
  if (met.empty()) start_ready();
  // Only the coordinator's own recall makes half an episode worth having.
  if ((draining_ || !trouble().empty()) && !result.outcomes().empty() &&
      result.outcomes().rbegin()->cut())
    result.mutable_outcomes()->RemoveLast();
  pb::ToCoordinator message;
  *message.mutable_result() = std::move(result);
  if (wanted) ports_.send(std::move(message));
  if (!met.empty()) on_trouble(met);
}

void Worker::on_trouble(const std::string& trouble) {
  health_.note(trouble);
  stand_down();
}

void Worker::stand_down() {
  if (welcome_) send_heartbeat();
  recall([](uint64_t) { return true; });
  release_jobs({});
}

void Worker::release_jobs(const pb::Heartbeat& wanted) {
  std::erase_if(jobs_, [&](const auto& job) {
    if (std::ranges::count(wanted.leases(), job.second) != 0) return false;
    if (ports_.release) ports_.release(job.first);
    return true;
  });
}

void Worker::send_heartbeat() {
  since_heartbeat_ = {};
  pb::ToCoordinator message;
  pb::Heartbeat& heartbeat = *message.mutable_heartbeat();
  heartbeat.set_draining(draining_);
  heartbeat.set_trouble(trouble());
  for (const auto& [slot, running] : running_) heartbeat.add_leases(running.lease);
  for (const Assignment& assignment : waiting_) heartbeat.add_leases(assignment.lease.id());
  ports_.send(std::move(message));
}

bool Worker::tick(Millis elapsed) {
  const bool was_well = trouble().empty();
  if (running_.empty()) health_.rest(elapsed);
  if (was_well && !trouble().empty()) stand_down();
  if (!was_well && trouble().empty() && welcome_) send_heartbeat();
  if (!connected_) return true;
  silence_ += elapsed;
  since_heartbeat_ += elapsed;
  unanswered_ = asked_for_.empty() ? 0ms : unanswered_ + elapsed;
  if (welcome_ && since_heartbeat_ >= Millis(welcome_->heartbeat_ms())) send_heartbeat();
  return std::max(silence_, unanswered_ / 3) <=
         (welcome_ ? Millis(welcome_->timeout_ms()) : kGreetingTimeout);
}

void Worker::drain() {
  draining_ = true;
  stand_down();
}

}  // namespace optswarm
