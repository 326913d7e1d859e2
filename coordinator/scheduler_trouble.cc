// The scheduler's side towards workers whose machines are in trouble, as with a full disk.

#include "coordinator/scheduler.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

constexpr size_t kLongestTrouble = 1000;

}  // namespace

void Scheduler::set_trouble(WorkerId id, Member& member, const std::string& trouble) {
  const bool was_well = member.trouble.empty();
  member.trouble = valid_utf8(first_line(trouble.substr(0, kLongestTrouble)));
  if (was_well == member.trouble.empty()) return;
  count_slots();
  if (was_well) {
    ++stats_.worker_troubles;
    log::warning("{}; it gets no work until that is mended", member.complaint());
    if (ports_.troubled) ports_.troubled(id, member.complaint());
    return;
  }
  log::info("worker {} is out of trouble", member.hello.name());
  hungry_.insert(id);
  if (ports_.joined && !member.draining) ports_.joined(id, member.hello);
}

void Scheduler::wait_out_trouble(const Job& job, Millis elapsed) {
  const auto may_run = [&](const Member& member) {
    return !member.draining && (member.hello.allow_exec() || !job.needs_exec());
  };
  std::string complaint;
  if (slots_for(job) == 0) {
    for (const auto& [id, member] : members_) {
      if (may_run(member)) complaint = member.complaint();
    }
  }
  for (const auto& search : job.searches()) {
    uint64_t slots = slots_for(job);
    std::string obstacle = complaint;
    for (const auto& [id, setback] : search->setbacks()) {
      const auto member = members_.find(id);
      if (member == members_.end() || !search->shuns(id) || !may_run(member->second)) continue;
      if (member->second.trouble.empty()) slots -= member->second.hello.slots();
      obstacle = setback.complaint;
    }
    search->wait_out(slots == 0 ? obstacle : "", elapsed, job.record.cancelled() ? 0ms : timeout_);
  }
}

}  // namespace optswarm
