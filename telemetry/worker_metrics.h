#pragma once

#include <mutex>
#include <set>
#include <string>

#include "proto/sandbox.pb.h"
#include "proto/versions.h"
#include "telemetry/registry.h"

namespace optswarm {

/// What a worker's slots and sandboxes do. Thread-safe.
class WorkerMetrics {
 public:
  /// `alone` is for a process without a coordinator; it then counts episodes and steps itself.
  WorkerMetrics(Registry& registry, bool alone);

  void record(const pb::Usage& usage);
  void record(const pb::LeaseResult& result);
  void count_death(const pb::Crash& crash, bool from_outside);

  Gauge& slots;
  Gauge& busy_slots;
  Gauge& connected;
  Gauge& in_trouble;
  Gauge& sandbox_memory;
  Counter& sandbox_starts;

 private:
  /// The first names that it meets, and "other" for the rest.
  std::string bounded(const std::string& pass);

  Counter& busy_seconds_;
  Counter* episodes_ = nullptr;
  Counter* steps_ = nullptr;
  Gauge* sessions_ = nullptr;
  Family<Counter>& deaths_;
  Family<Counter>& pass_runs_;
  Family<Counter>& pass_seconds_;
  Family<Counter>& pass_gain_;
  Family<Counter>& cache_hits_;
  Family<Counter>& cache_misses_;
  std::mutex mutex_;
  std::set<std::string> passes_;
};

}  // namespace optswarm
