#pragma once

#include <optional>
#include <string>
#include <vector>

#include "actors/client.h"
#include "worker/session/backend.h"

namespace optswarm {

struct FunctionGain {
  std::string name;
  /// 0 where it does not exist, as after inlining.
  int64_t baseline = 0;
  int64_t best = 0;
};

struct CrashFile {
  pb::Crash crash;
  fs::path folder;
};

struct ProgramResult {
  [[nodiscard]] bool failed() const { return status.status() == "failed"; }
  [[nodiscard]] double ratio() const;
  /// Only at module scope.
  [[nodiscard]] std::optional<std::string> pipeline() const;

  pb::ProgramStatus status;
  fs::path folder{};
  /// Whether best.bc, best.o and recipe.json were written.
  bool has_files = false;
  pb::Recipe recipe{};
  std::optional<pb::Timing> timing{};
  /// The greatest gain first.
  std::vector<FunctionGain> functions{};
  /// Stock commands that give the result, run in its folder.
  std::vector<std::string> commands{};
  std::vector<CrashFile> crashes{};
};

struct JobResult {
  /// 0, or the status for some or all programs having failed.
  [[nodiscard]] int exit_status() const;
  /// "bytes", "instructions" and so on.
  [[nodiscard]] std::string unit() const;
  /// One sentence on what was checked, and what was not.
  [[nodiscard]] std::string checks() const;

  pb::JobStatus job;
  fs::path folder;
  std::vector<ProgramResult> programs{};
};

/// Fetches a job that has ended, and writes all of `folder` but run.db. Files whose content stays
/// the same are not touched.
JobResult write_results(Client& client, const std::string& job, const fs::path& folder,
                        const BackendInfo& backend);

/// Gives a folder of a remote job its run.db: the job's id, options and programs.
void record_remote_job(Client& client, const pb::JobSpec& spec, const fs::path& folder);

/// The job in a folder's run.db, if there is one.
std::optional<pb::JobSpec> recorded_job(const fs::path& folder);

}  // namespace optswarm
