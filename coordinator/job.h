#pragma once

#include <memory>
#include <string>
#include <vector>

#include "coordinator/followers.h"
#include "coordinator/search.h"

namespace optswarm {

/// Programs under one set of options and one budget.
class Job {
 public:
  struct Home {
    Store& store;
    Blobs& blobs;
    ClusterStats& stats;
    const PlannerFor& planner_for;
    /// Null if there is none.
    Memory* memory = nullptr;
  };

  /// Takes up the searches that the store has for it, and starts the others.
  Job(Home home, pb::JobRecord record);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() = default;

  /// After a submit: see Search::reopen. `before` is the job's last spec. Returns notes for the
  /// user.
  std::vector<std::string> reopen(const pb::JobSpec& before);

  [[nodiscard]] bool is_running() const;
  /// Whether it runs users' commands.
  [[nodiscard]] bool needs_exec() const;

  /// Lets time pass on a cluster with `slots` for it.
  void advance(Millis elapsed, uint64_t slots);
  /// How long one shortlist may spend on shortening, if there is a clock.
  [[nodiscard]] std::optional<Millis> shortening_time(uint64_t slots) const;

  [[nodiscard]] bool has_tasks() const;
  /// The search whose turn it is, or null if none has work. `suspects` allows suspect tasks.
  /// Those that shun `worker` are passed over.
  [[nodiscard]] Search* next(bool suspects, std::optional<uint64_t> worker = {}) const;
  /// The same for a slot that no search has other work for.
  [[nodiscard]] Search* next_spare(std::optional<uint64_t> worker = {}) const;
  [[nodiscard]] Search* find(const std::string& key) const;
  [[nodiscard]] const std::vector<std::unique_ptr<Search>>& searches() const { return searches_; }

  enum class Detail : uint8_t { kSummary, kPrograms, kAll };
  [[nodiscard]] pb::JobStatus status(Detail detail) const;

  pb::JobRecord record;
  bool dirty = false;
  /// The work that it has had. The job with the least is next.
  uint64_t busy_us = 0;

 private:
  std::unique_ptr<Search> make_search(const pb::ProgramEntry& entry, bool anew);
  /// The one that its new searches start from.
  uint64_t snapshot();

  Home home_;
  /// One for each entry that has a digest.
  std::vector<std::unique_ptr<Search>> searches_;
  Followers followers_;
  std::optional<uint64_t> snapshot_;
};

}  // namespace optswarm
