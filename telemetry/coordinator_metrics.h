#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "telemetry/registry.h"

namespace optswarm {

/// The session service at one moment.
struct SessionStats {
  uint64_t open = 0;
  uint64_t leaked = 0;
  uint64_t rebuilt = 0;
  uint64_t steps = 0;
};

/// A coordinator at one moment. Totals are since it started.
struct ClusterStats {
  uint64_t episodes = 0;
  uint64_t steps = 0;
  uint64_t remembered_steps = 0;
  uint64_t crashes = 0;
  uint64_t leases_granted = 0;
  uint64_t leases_expired = 0;
  uint64_t store_errors = 0;
  uint64_t workers = 0;
  uint64_t slots = 0;
  uint64_t busy_slots = 0;
  /// Ready to run, and leased to nobody.
  uint64_t queued_episodes = 0;
  /// Of running jobs, by id.
  std::map<std::string, double> ratios;
  uint64_t finished_jobs = 0;
  SessionStats sessions;
  uint64_t miscompiles = 0;
  /// By the searches that have ended, of the size objective.
  uint64_t bytes_saved = 0;
  uint64_t workers_in_trouble = 0;
  /// How often a worker got into trouble.
  uint64_t worker_troubles = 0;
};

class CoordinatorMetrics {
 public:
  explicit CoordinatorMetrics(Registry& registry);

  /// Not thread-safe.
  void show(const ClusterStats& stats);

  Histogram& request_seconds;
  Histogram& store_seconds;

 private:
  Registry& registry_;
  Family<Gauge>& ratios_;
  std::map<std::string, Gauge*> jobs_;
};

}  // namespace optswarm
