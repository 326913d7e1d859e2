#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "coordinator/job.h"

namespace optswarm {

/// An error with its code in the API.
class ApiError : public Error {
 public:
  ApiError(pb::Response::Code code, const std::string& message)
      : Error(Exit::kUsage, message), code_(code) {}
  [[nodiscard]] pb::Response::Code code() const { return code_; }

 private:
  pb::Response::Code code_;
};

/// The response that reports `error`.
pb::Response response_for(const Error& error);

struct JobRules {
  std::string compiler;
  std::vector<std::string> objectives;
  PlannerFor planner_for;
  size_t most_running_jobs = 256;
  size_t most_programs = 10'000;
  /// How long a finished job is kept; for ever if unset.
  std::optional<Millis> retention{};
  /// Seconds since 1970.
  std::function<int64_t()> calendar = [] { return std::time(nullptr); };
  /// Null for none. Only the coordinator may use it while it runs.
  std::shared_ptr<Memory> memory{};
};

/// Throws a usage Error, or an ApiError, if a job may not be submitted like this.
void check_spec(const pb::JobSpec& spec, const JobRules& rules);

/// All jobs, and their saving. Only running jobs are held whole.
class JobTable {
 public:
  JobTable(Store& store, JobRules rules, ClusterStats& stats);

  /// Returns notes for the user. `replacing` is called before a running Job object goes away.
  std::vector<std::string> submit(const pb::JobSpec& spec,
                                  const std::function<void(const Job&)>& replacing);
  void cancel(const std::string& id);
  void erase(const std::string& id);

  pb::JobStatus status(const std::string& id, Job::Detail detail);
  [[nodiscard]] std::vector<pb::JobStatus> list() const;
  [[nodiscard]] const std::map<std::string, std::unique_ptr<Job>>& running() const {
    return running_;
  }
  [[nodiscard]] size_t finished() const { return finished_.size(); }

  void put_blob(const pb::Blob& blob);
  Blobs& blobs() { return blobs_; }
  [[nodiscard]] const JobRules& rules() const { return rules_; }

  /// Saves what has changed, and lets go of the jobs that have ended; `ending` is told first.
  /// Returns whether there was anything to save. After an Error, nothing is lost from memory.
  bool save(const std::function<void(const Job&)>& ending);
  /// Deletes the jobs that are past their retention, and stray blobs.
  void prune();

 private:
  struct Finished {
    pb::JobRecord record;
    pb::JobStatus summary;
  };

  std::unique_ptr<Job> load(const pb::JobRecord& record);
  /// Refuses a snapshot that the memory does not have. Returns a note if it has only a part.
  [[nodiscard]] std::optional<std::string> check_snapshot(const pb::JobSpec& spec) const;
  void write(Job& job);
  void place(std::unique_ptr<Job> job);
  [[noreturn]] static void not_found(const std::string& id);

  Store& store_;
  JobRules rules_;
  ClusterStats& stats_;
  Blobs blobs_;
  std::map<std::string, std::unique_ptr<Job>> running_;
  std::map<std::string, Finished> finished_;
};

}  // namespace optswarm
