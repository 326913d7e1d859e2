#include "telemetry/coordinator_metrics.h"

namespace optswarm {

CoordinatorMetrics::CoordinatorMetrics(Registry& registry)
    : request_seconds(
          registry.latency("request_duration_seconds", "Time to answer a request of the API.")),
      store_seconds(registry.latency("store_duration_seconds", "Time to save to the store.")),
      registry_(registry),
      ratios_(registry.gauges("job_best_ratio",
                              "Geometric mean of baseline / best, for each running job.")) {
  show({});
}

void CoordinatorMetrics::show(const ClusterStats& stats) {
  // The registry hands back the family that it already has.
  const auto total = [&](const char* name, const char* help, uint64_t value) {
    raise_to(registry_.counter(name, help), static_cast<double>(value));
  };
  const auto level = [&](const char* name, const char* help, uint64_t value) {
    registry_.gauge(name, help).Set(static_cast<double>(value));
  };
  total("episodes_total", "Episodes finished.", stats.episodes);
  total("steps_total", "Steps whose resulting state became known.",
        stats.steps + stats.sessions.steps);
  total("remembered_steps_total", "Steps for which no pass had to run.", stats.remembered_steps);
  total("episode_crashes_total", "Episodes that ended in a crash.", stats.crashes);
  total("miscompiles_total", "Choices that the behaviour check found wrong, and took back.",
        stats.miscompiles);
  total("bytes_saved_total", "Bytes by which checked results beat the ones before them.",
        stats.bytes_saved);
  total("leases_granted_total", "Leases given to workers.", stats.leases_granted);
  total("leases_expired_total", "Leases taken back from a lost or silent worker.",
        stats.leases_expired);
  total("worker_troubles_total", "Times that a worker got into trouble, such as a full disk.",
        stats.worker_troubles);
  total("store_errors_total", "Saves that failed.", stats.store_errors);
  total("sessions_leaked_total", "Sessions that were reaped because their client vanished.",
        stats.sessions.leaked);
  total("sessions_rebuilt_total", "Sessions that were rebuilt by replay.", stats.sessions.rebuilt);
  level("sessions_open", "Sessions that are open.", stats.sessions.open);
  level("workers", "Workers that have joined.", stats.workers);
  level("workers_in_trouble", "Workers that get no work, as for a full disk.",
        stats.workers_in_trouble);
  level("slots", "Slots of all workers.", stats.slots);
  level("busy_slots", "Slots that hold a lease.", stats.busy_slots);
  level("queued_episodes", "Episodes and other tasks that are ready, and leased to nobody.",
        stats.queued_episodes);
  level("wanted_slots", "Busy slots, and those that would work off the queue in ten seconds.",
        stats.wanted_slots);
  level("memory_entries", "Entries in the memory across jobs.", stats.memory.entries);
  level("memory_stored_bytes", "What the memory across jobs takes on disk.", stats.memory.bytes);
  level("memory_limit_bytes", "Beyond this, the memory across jobs drops its oldest entries.",
        stats.memory.limit);
  total("memory_errors_total", "Reads and writes of that memory that failed or met damage.",
        stats.memory.errors);
  total("rules_found_total", "Rules for shorter machine code that searches have mined or recalled.",
        stats.rules_found);
  const auto totals = [&](const char* name, const char* help, const char* label,
                          std::initializer_list<std::pair<const char*, uint64_t>> values) {
    for (const auto& [text, value] : values)
      raise_to(registry_.counters(name, help).Add({{label, text}}), static_cast<double>(value));
  };
  totals("memory_programs_total", "Searches, by whether the memory had a program to start from.",
         "match", {{"found", stats.memory.programs_found}, {"none", stats.memory.programs_missed}});
  totals(
      "memory_functions_total", "Functions of new searches, by what the memory had for them.",
      "match",
      {{"exact", stats.memory.exact}, {"near", stats.memory.near}, {"none", stats.memory.missed}});
  std::map<CheckKind, uint64_t> taken_back = stats.taken_back;
  totals("taken_back_total", "Functions and choices that a check took back.", "check",
         {{"behaviour", taken_back[CheckKind::kBehaviour]},
          {"proof", taken_back[CheckKind::kProof]},
          {"audit", taken_back[CheckKind::kAudit]},
          {"emulator", taken_back[CheckKind::kEmulator]},
          {"command", taken_back[CheckKind::kCommand]}});
  Family<Gauge>& jobs = registry_.gauges("jobs", "Jobs that the coordinator holds.");
  jobs.Add({{"state", "running"}}).Set(static_cast<double>(stats.ratios.size()));
  jobs.Add({{"state", "finished"}}).Set(static_cast<double>(stats.finished_jobs));

  std::erase_if(jobs_, [&](const auto& entry) {
    if (stats.ratios.contains(entry.first)) return false;
    ratios_.Remove(entry.second);
    return true;
  });
  // Not "job", which is Prometheus's own label.
  for (const auto& [id, ratio] : stats.ratios)
    (jobs_[id] = &ratios_.Add({{"job_id", id}}))->Set(ratio);
}

}  // namespace optswarm
