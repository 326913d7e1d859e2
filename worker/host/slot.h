#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "telemetry/worker_metrics.h"
#include "worker/sandbox/sandbox.h"

namespace optswarm {

struct SlotOptions {
  /// A sandbox that grows past this is killed.
  uint64_t memory_limit = 0;
  /// May be null.
  std::shared_ptr<WorkerMetrics> metrics{};
  /// How many slots share the machine. Between leases, a sandbox past its share is replaced.
  unsigned neighbours = 1;
};

/// The memory limit for each of `slots` sandboxes, from what the machine and cgroups allow.
uint64_t default_memory_limit(unsigned slots);

/// A lease with what it needs.
struct Assignment {
  pb::Lease lease;
  std::vector<std::shared_ptr<const pb::Blob>> blobs{};
  /// Set from any thread to end the lease early.
  std::shared_ptr<std::atomic<bool>> recalled = std::make_shared<std::atomic<bool>>(false);
};

/// An assignment for a program outside any job.
Assignment assignment_for(const pb::Program& program, const pb::SearchOptions& options);

/// One core's worth of work: it keeps a sandbox, replaces it when it dies, and turns deaths into
/// results. Its calls block. It must be used and destroyed by one thread.
class Slot {
 public:
  explicit Slot(SlotOptions options) : options_(std::move(options)) {}
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot();

  /// A lease that meets Trouble is handed back, with what was finished before it.
  pb::LeaseResult run(const Assignment& assignment);

  /// A task with one reply. Throws Error for an error or a crash, and soon after a stop signal; or
  /// Trouble.
  pb::Reply call(pb::Task task, const Assignment& assignment = {});

  /// Frees what the sandbox keeps for a job that needs it no more, above all its scratch files.
  void release(const std::string& job);

  /// The sandbox's resident bytes; 0 if there is none.
  [[nodiscard]] uint64_t memory() const;

  /// Ends the sandbox in good order. Returns the complaints of all that leaked.
  std::vector<std::string> close();

 private:
  using OnReply = std::function<void(pb::Reply&)>;
  struct Recalled {};
  /// Trouble in a used sandbox, which a new one may not have.
  struct Cluttered {};

  /// Runs a task until its last reply, in a new sandbox if there is none. Throws SandboxDied,
  /// Trouble, Cluttered, or Recalled if it had to be killed.
  void perform(pb::Task task, const Assignment& assignment, Millis limit, const OnReply& on_reply);
  /// Performs `next_task()` until it ends, or until the same work has killed a sandbox twice, the
  /// second time with a reproducer. `progress` tells whether it was the same work.
  std::optional<pb::Crash> persist(const std::function<pb::Task()>& next_task,
                                   const Assignment& assignment, const OnReply& on_reply,
                                   const std::function<int()>& progress = {});
  void prepare(const Assignment& assignment, pb::LeaseResult& result);
  void start_early(const Assignment& assignment, pb::LeaseResult& result);
  void run_episodes(const Assignment& assignment, pb::LeaseResult& result);
  void shortlist(const Assignment& assignment, pb::LeaseResult& result);
  void decide(const Assignment& assignment, pb::LeaseResult& result);
  pb::Verdict verify_afresh(const Assignment& assignment, const pb::Finalist& finalist);
  /// Nothing for a program that is not small, or if the copy dies: see worker/host/copies.h.
  std::optional<pb::Verdict> verify_in_copy(const Assignment& assignment, pb::Task task);
  void retire();
  void retire_if_bloated();

  SlotOptions options_;
  std::unique_ptr<Sandbox> sandbox_;
  /// The jobs that the sandbox has worked for.
  std::set<std::string> jobs_;
  /// The sandbox's memory after its first episodes, and its share of the machine's.
  uint64_t first_memory_ = 0;
  uint64_t share_ = 0;
  std::vector<std::string> leaks_;
  /// The slot whose sandbox is copied, and the small programs that this one has checked.
  std::unique_ptr<Slot> original_;
  uint64_t small_checks_ = 0;
};

}  // namespace optswarm
