#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "coordinator/job_table.h"

namespace optswarm {

/// How the error for a job's status begins while the store fails. The job goes on.
inline constexpr std::string_view kCannotSave = "the coordinator cannot save: ";

/// Names one connection of a worker.
using WorkerId = uint64_t;

/// The coordinator as a state machine: events and elapsed time go in, and messages come out by its
/// ports. It has no sockets, threads or clock. Messages may be lost, doubled, late or reordered.
/// Not thread-safe; the ports must not call back into it.
class Scheduler {
 public:
  struct Ports {
    std::function<void(WorkerId, pb::ToWorker)> send;
    /// The worker is forgotten, and its connection should be closed.
    std::function<void(WorkerId)> drop;
    /// Optional: a worker has joined, or is out of trouble; a save has taken place.
    std::function<void(WorkerId, const pb::Hello&)> joined{};
    std::function<void(const std::function<bool()>& save)> around_save{};
    /// Optional: a worker is in trouble, and should get no work.
    std::function<void(WorkerId, const std::string& complaint)> troubled{};
  };

  /// Goes on with the jobs of `store`. A worker that is silent for `timeout` loses its leases, and
  /// a search that has had only workers in trouble for as long fails, to be resumed later.
  Scheduler(Store& store, JobRules rules, Ports ports, Millis timeout = 10s);

  /// Any request of the job API. Failures are responses.
  pb::Response answer(const pb::Request& request);

  void on_message(WorkerId from, const pb::ToCoordinator& message);
  void on_disconnect(WorkerId worker);

  /// Call it every few tens of milliseconds while it is busy. A long gap counts as a short one: it
  /// means that this process stood still, not that the workers did.
  void tick(Millis elapsed);

  /// Saves now. A failure is logged, and reported to clients until a save succeeds.
  void save();

  [[nodiscard]] bool has_unsaved_work() const { return !store_error_.empty(); }
  [[nodiscard]] bool is_busy() const { return !jobs_.running().empty(); }
  [[nodiscard]] ClusterStats stats() const;

 private:
  struct Lease {
    WorkerId worker;
    Job* job;
    Search* search;
    uint64_t stage;
    Range range;
    Millis deadline;
    /// From then on, an idle worker may run the same tasks.
    Millis overdue;
    bool suspect = false;
    /// It is a slow step on a whole program.
    bool slow = false;
    bool doubled = false;
    bool recalled = false;

    [[nodiscard]] bool is_spare() const { return stage == Search::kSpareStage; }
  };
  struct Member {
    pb::Hello hello;
    Millis heard{};
    /// In the order granted, so that the first are the running ones.
    std::set<uint64_t> leases{};
    uint64_t episodes = 0;
    bool draining = false;
    /// What is wrong with its machine; empty if nothing is.
    std::string trouble{};
    /// Its latest lease of each job.
    std::map<std::string, uint64_t> jobs{};

    [[nodiscard]] bool takes_work() const { return !draining && trouble.empty(); }
    [[nodiscard]] std::string complaint() const {
      return "worker " + hello.name() + ": " + trouble;
    }
  };

  void fill(pb::Response& response, const pb::Request& request);
  void greet(WorkerId id, const pb::Hello& hello);
  void refuse_worker(WorkerId id, const std::string& reason, bool retry);
  void on_heartbeat(WorkerId id, Member& member, const pb::Heartbeat& heartbeat);
  /// It lists the worker's latest lease of each job that still runs, and the worker frees what it
  /// keeps for any other.
  void send_heartbeat(WorkerId id, Member& member);
  void set_trouble(WorkerId id, Member& member, const std::string& trouble);
  /// Tells each search of the job whether only workers in trouble are left for it.
  void wait_out_trouble(const Job& job, Millis elapsed);
  void on_result(WorkerId from, const pb::LeaseResult& result);
  void send_blob(WorkerId to, const std::string& digest);
  /// `lost` is for a worker that did not say goodbye.
  void remove(WorkerId id, bool lost);
  void end_lease(uint64_t id);
  /// Recalls the leases whose work is no longer wanted, and concludes the searches that stopped.
  void recall_stale();
  void recall(uint64_t id, Lease& lease);
  void forget_leases(const Job& job);
  void expire();
  void double_overdue();
  /// Offers each search an equal share of the slots.
  void share_slots();
  void dispatch();
  void dispatch_tasks();
  bool grant(WorkerId id, Member& member);
  bool grant_spare(WorkerId id, Member& member);
  void send_lease(Member& member, const Lease& lease, pb::ToWorker message);
  /// Its leases without the spare ones, which only use time that would be idle.
  [[nodiscard]] size_t tasks_of(const Member& member) const;
  [[nodiscard]] uint64_t slots_for(const Job& job) const {
    return job.needs_exec() ? exec_slots_ : slots_;
  }
  void count_slots();

  ClusterStats stats_;
  JobTable jobs_;
  Ports ports_;
  Millis timeout_;
  Millis now_{};
  Millis saved_at_{};
  Millis pruned_at_{};
  std::string store_error_;
  std::map<WorkerId, Member> members_;
  /// Members with room for a lease.
  std::set<WorkerId> hungry_;
  uint64_t slots_ = 0;
  uint64_t exec_slots_ = 0;
  /// Of all jobs, at the last tick; at least 1.
  uint64_t open_searches_ = 1;
  std::map<uint64_t, Lease> leases_;
  uint64_t next_lease_ = 1;
};

}  // namespace optswarm
