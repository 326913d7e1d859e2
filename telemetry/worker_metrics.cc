#include "telemetry/worker_metrics.h"

namespace optswarm {
namespace {
constexpr size_t kMostPasses = 200;
}

WorkerMetrics::WorkerMetrics(Registry& registry, bool alone)
    : slots(registry.gauge("worker_slots", "Sandboxes that this worker runs at once.")),
      busy_slots(registry.gauge("worker_busy_slots", "Slots that are running a lease.")),
      connected(
          registry.gauge("worker_connected", "1 while a coordinator has accepted this worker.")),
      in_trouble(registry.gauge("worker_in_trouble",
                                "1 while this worker takes no work, as for a full disk.")),
      sandbox_memory(registry.gauge("sandbox_memory_bytes",
                                    "Resident memory of the sandbox that last ended a lease.")),
      sandbox_starts(
          registry.counter("sandbox_starts_total",
                           "Sandboxes started: at first, after a death, and for final checks.")),
      busy_seconds_(
          registry.counter("worker_busy_seconds_total", "Time that slots spent on leases.")),
      deaths_(registry.counters("sandbox_crashes_total", "Sandboxes that died, by cause.")),
      pass_runs_(registry.counters("pass_runs_total", "Runs of a pass.")),
      pass_seconds_(registry.counters("pass_seconds_total", "Time spent in a pass.")),
      pass_gain_(
          registry.counters("pass_gain_total", "Bytes or instructions that adding a pass saved.")),
      cache_hits_(registry.counters("cache_hits_total", "Answers that a cache had.")),
      cache_misses_(registry.counters("cache_misses_total", "Answers that a cache lacked.")) {
  for (const char* cause : {"crash", "limit", "killed"}) deaths_.Add({{"cause", cause}});
  if (!alone) return;
  const std::map<std::string, std::string> role{{"role", "worker"}};
  episodes_ = &registry.counters("episodes_total", "Episodes finished.").Add(role);
  steps_ = &registry.counters("steps_total", "Steps whose resulting state became known.").Add(role);
  sessions_ = &registry.gauges("sessions_open", "Sessions that are open.").Add(role);
}

std::string WorkerMetrics::bounded(const std::string& pass) {
  std::string name = pass.substr(0, pass.find_first_of("<(,"));
  const std::scoped_lock lock(mutex_);
  if (passes_.size() < kMostPasses) passes_.insert(name);
  return passes_.contains(name) ? name : "other";
}

void WorkerMetrics::record(const pb::Usage& usage) {
  for (const pb::ActionUse& use : usage.actions()) {
    const std::map<std::string, std::string> labels{{"pass", bounded(use.action())}};
    pass_runs_.Add(labels).Increment(static_cast<double>(use.runs()));
    pass_seconds_.Add(labels).Increment(use.seconds());
    pass_gain_.Add(labels).Increment(static_cast<double>(use.gain()));
  }
  for (const auto& [cache, hits] : usage.cache_hits())
    cache_hits_.Add({{"cache", cache}}).Increment(static_cast<double>(hits));
  for (const auto& [cache, misses] : usage.cache_misses())
    cache_misses_.Add({{"cache", cache}}).Increment(static_cast<double>(misses));
  if (sessions_ != nullptr) sessions_->Set(usage.sessions_open());
}

void WorkerMetrics::record(const pb::LeaseResult& result) {
  busy_seconds_.Increment(static_cast<double>(result.busy_us()) / 1e6);
  if (episodes_ == nullptr) return;
  episodes_->Increment(result.outcomes_size());
  for (const pb::Outcome& outcome : result.outcomes())
    steps_->Increment(static_cast<double>(outcome.steps()));
}

void WorkerMetrics::count_death(const pb::Crash& crash, bool from_outside) {
  const char* cause = crash.exhausted() ? "limit" : "crash";
  deaths_.Add({{"cause", from_outside ? "killed" : cause}}).Increment();
}

}  // namespace optswarm
