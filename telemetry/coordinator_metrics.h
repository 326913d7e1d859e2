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

/// The memory across jobs at one moment.
struct MemoryStats {
  /// Searches that did and did not find a program to start from.
  uint64_t programs_found = 0;
  uint64_t programs_missed = 0;
  /// Their functions: see MemoryUse of proto/api.proto.
  uint64_t exact = 0;
  uint64_t near = 0;
  uint64_t missed = 0;
  uint64_t entries = 0;
  uint64_t bytes = 0;
  uint64_t limit = 0;
  uint64_t errors = 0;
};

/// The checks that can take a choice back.
enum class CheckKind : uint8_t { kBehaviour, kProof, kAudit, kEmulator, kCommand };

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
  /// The busy slots, and those that the queue has work for.
  uint64_t wanted_slots = 0;
  MemoryStats memory{};
  std::map<CheckKind, uint64_t> taken_back{};
  /// Two episodes that run at once may find the same.
  uint64_t rules_found = 0;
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
