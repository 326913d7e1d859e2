#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>

#include "system/lru_cache.h"
#include "worker/host/health.h"
#include "worker/host/slot.h"

namespace optswarm {

/// A worker's side of the conversation with its coordinator: it queues leases, fetches their
/// programs, and hands them to slots. It has no sockets, threads or clock. Not thread-safe.
class Worker {
 public:
  struct Ports {
    std::function<void(pb::ToCoordinator)> send;
    /// Answered, some time later, by a call of on_slot_done.
    std::function<void(size_t slot, Assignment)> start;
    /// Optional: the slots can free what they keep for this job, once their leases have ended.
    std::function<void(const std::string& job)> release{};
    /// What is free for scratch files. With `watchful`, an idle worker looks too.
    std::function<Room()> room = [] { return Room{}; };
    bool watchful = false;
  };

  /// `cache_bytes` bounds the programs that it keeps.
  Worker(pb::Hello hello, Ports ports, size_t cache_bytes = size_t{256} << 20);

  void on_connect();
  /// Its leases are the coordinator's to give out again, so it drops them.
  void on_disconnect();
  void on_message(const pb::ToWorker& message);
  void on_slot_done(size_t slot, pb::LeaseResult result);

  /// Hands its leases back, and takes no more until it finds the trouble mended.
  void on_trouble(const std::string& trouble);

  /// Sends heartbeats. Returns false if the coordinator has been silent for too long.
  [[nodiscard]] bool tick(Millis elapsed);

  /// Takes no more leases, and hands back those that it holds.
  void drain();

  [[nodiscard]] bool is_welcome() const { return welcome_.has_value(); }
  [[nodiscard]] size_t busy_slots() const { return running_.size(); }
  /// What is wrong with its machine; empty if nothing is.
  [[nodiscard]] const std::string& trouble() const { return health_.trouble(); }
  /// Why the coordinator will never take it.
  [[nodiscard]] const std::optional<std::string>& refusal() const { return refusal_; }

 private:
  void accept(const pb::Lease& lease);
  void accept(const pb::Blob& blob);
  void recall(const std::function<bool(uint64_t)>& wanted);
  void hand_back(const pb::Lease& lease);
  void start_ready();
  void send_heartbeat();
  void stand_down();
  /// Releases the jobs whose latest leases are not in `wanted`.
  void release_jobs(const pb::Heartbeat& wanted);

  pb::Hello hello_;
  Ports ports_;
  Health health_;
  /// The latest lease of each job that it has not released.
  std::map<std::string, uint64_t> jobs_;
  bool connected_ = false;
  bool draining_ = false;
  std::optional<pb::Welcome> welcome_;
  std::optional<std::string> refusal_;
  Millis silence_{};
  Millis since_heartbeat_{};
  /// How long it has waited for a blob.
  Millis unanswered_{};
  LruCache<std::string, std::shared_ptr<const pb::Blob>> blobs_;
  std::set<std::string> asked_for_;
  std::list<Assignment> waiting_;
  struct Running {
    /// 0 once the connection that it came by is gone.
    uint64_t lease;
    std::shared_ptr<std::atomic<bool>> recalled;
    bool quiet = false;
  };
  std::map<size_t, Running> running_;
  /// The program that each slot had last, and so has warm caches for.
  std::vector<std::string> last_program_;
};

}  // namespace optswarm
