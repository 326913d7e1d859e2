#pragma once

#include <optional>
#include <string>
#include <vector>

#include "actors/client.h"
#include "client/regions.h"
#include "worker/session/backend.h"

namespace optswarm {

struct FunctionGain {
  std::string name;
  /// 0 where it does not exist, as after inlining.
  int64_t baseline = 0;
  int64_t best = 0;
  /// Its stack frame in bytes, before and after.
  int64_t baseline_frame = 0;
  int64_t best_frame = 0;
  /// Why it stays as the baseline has it, if it does.
  std::string kept{};
  /// As the object spells it.
  std::string symbol{};
};

/// A function or variable of a linked file, and where it came from.
struct Occupant {
  std::string library;
  std::string file;
  std::string name;
  int64_t bytes = 0;
};

struct CrashFile {
  pb::Crash crash;
  fs::path folder;
};

struct ProgramResult {
  [[nodiscard]] bool failed() const { return status.status() == "failed"; }
  [[nodiscard]] double ratio() const;
  /// Its status in words.
  [[nodiscard]] std::string outcome() const;
  /// Only at module scope.
  [[nodiscard]] std::optional<std::string> pipeline() const;
  /// NAME.recipe: the recipe in the form to commit.
  [[nodiscard]] fs::path short_recipe() const;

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
  /// For a link: the file, its sections with the greatest gain first, and the linker's words if it
  /// does not fit its memory, before and after.
  fs::path linked{};
  std::vector<FunctionGain> sections{};
  std::string baseline_overflow{};
  std::string overflow{};
  /// What the linked file leaves free of its memory region, or of --budget-each if that is less.
  std::optional<Headroom> headroom{};
  /// Whether the linked file has passed the audit against the stock link.
  bool audited = false;
  pb::Comparison comparison{};
  /// What the search had to do without.
  std::vector<std::string> notes{};
  /// For a link whose file is not the stock link's.
  std::optional<pb::Proof> proof{};
  /// What running its machine code showed.
  pb::Comparison machine_comparison{};
  /// For a link whose code can be read.
  std::vector<pb::EntryStack> stack{};
  /// What the linked file's bytes are.
  std::vector<Occupant> occupants{};
};

struct JobResult {
  /// 0, or the status for some or all programs having failed.
  [[nodiscard]] int exit_status() const;
  /// "bytes", "instructions" and so on.
  [[nodiscard]] std::string unit() const;
  /// One sentence on what was checked, and what was not.
  [[nodiscard]] std::string checks() const;
  /// For links: how much of the machine code was proved, how much was run, and what is left.
  [[nodiscard]] std::string machine_verdict() const;

  /// Such as "-Oz".
  [[nodiscard]] std::string baseline_name() const;
  /// The programs, with the greatest gain first.
  [[nodiscard]] std::vector<const ProgramResult*> by_gain() const;
  /// The sums of the programs' baselines and results.
  [[nodiscard]] std::pair<int64_t, int64_t> totals() const;
  /// Sentences on whether the result fits the budget and its memory regions.
  [[nodiscard]] std::vector<std::string> fit() const;

  pb::JobStatus job;
  fs::path folder;
  std::vector<ProgramResult> programs{};
  /// --budget
  std::optional<uint64_t> budget{};
};

/// Fetches a job that has ended, and writes all of `folder` but run.db. Files whose content stays
/// the same are not touched.
JobResult write_results(Client& client, const std::string& job, const fs::path& folder,
                        const BackendInfo& backend, std::optional<uint64_t> budget = {});

/// Gives a folder of a remote job its run.db: the job's id, options and programs.
void record_remote_job(Client& client, const pb::JobSpec& spec, const fs::path& folder);

/// The job in a folder's run.db, if there is one.
std::optional<pb::JobSpec> recorded_job(const fs::path& folder);

}  // namespace optswarm
