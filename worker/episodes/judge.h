#pragma once

#include <memory>

#include "search/objective.h"
#include "system/error.h"
#include "worker/episodes/stopwatch.h"
#include "worker/session/runtime.h"

namespace optswarm {

/// Gives one program's real scores, and has the last word on its results.
class Judge {
 public:
  Judge(std::shared_ptr<Environment> environment, SessionRuntime& sessions)
      : environment_(std::move(environment)), sessions_(sessions) {}

  [[nodiscard]] Environment& environment() const { return *environment_; }
  [[nodiscard]] const pb::Catalog& catalog() const { return environment_->catalog(); }
  [[nodiscard]] Monitor& monitor() const { return sessions_.monitor(); }
  [[nodiscard]] bool times_runs() const { return objective_of(environment_->options()).is_timed(); }
  Session start() { return sessions_.start(environment_); }

  /// Builds and measures the baseline. Throws Error if it fails the user's check or run.
  pb::Prepared prepare(bool with_heat = false);

  /// For a job with --run. Throws Error if the baseline does not run here.
  Stopwatch& stopwatch();

  /// Takes what `prepare` found, perhaps on another machine. Run times are stated as a share of
  /// that baseline's, whichever machine measures them.
  void recall_survey(const pb::Lease& lease) {
    baseline_ = lease.baseline();
    if (!lease.has_prepare()) check_ms_ = lease.check_ms();
    name_ = lease.name();
    sped_up_late_ = false;
    deadline_ = lease.has_time_left_ms()
                    ? std::optional(Clock::now() + Millis(lease.time_left_ms()))
                    : std::nullopt;
  }

  [[nodiscard]] bool has_deadline() const { return deadline_.has_value(); }
  [[nodiscard]] bool is_late() const { return deadline_ && Clock::now() > *deadline_; }

  /// Builds a candidate and sets its score: kInvalidScore if it does not build or run.
  void score(pb::Candidate& candidate);

  /// The first candidate that `score` has dropped for the audit since the last call, for the
  /// report.
  std::optional<pb::Crash> take_dropped() { return std::exchange(dropped_, std::nullopt); }

  /// As `score`, with more care for run times. Throws Error in place of an invalid score.
  pb::Finalist build_finalist(const pb::Candidate& candidate);
  /// The same for a recipe whose score is thought to be `estimate`.
  pb::Finalist build_finalist(pb::Recipe recipe, int64_t estimate);

  /// Builds a finalist anew and checks it. The verdict has its recipe only if it passed, and
  /// otherwise the reason, unless it merely is no faster. A recipe beside a reason is one to try in
  /// its place.
  pb::Verdict verify(const pb::Finalist& finalist);

 private:
  [[nodiscard]] pb::Crash rejection(const std::string& stage, const Error& error,
                                    const pb::Recipe& recipe) const;
  int64_t score_of(const pb::Build& build, int pairs);
  Stopwatch::Executable executable_of(const pb::Build& build);
  void prepare_runs(pb::Prepared& prepared, bool with_heat);
  /// Times a winner on the workload that decides. Throws Error if it fails any, or is too slow.
  pb::Timing time_winner(const pb::Build& build);
  /// Throws Error if the user's check fails on `object`.
  void check(const pb::Build& build);
  /// Throws Error if a function differs.
  pb::Comparison compare(const pb::Build& build);
  /// Throws Error if a function differs, and leaves the comparison in the verdict either way.
  void run_machine_code(const pb::Recipe& recipe, pb::Verdict& verdict);
  /// As `narrow`, for a difference in machine code. `trial` is how long it took to show.
  void narrow_in_code(const pb::Recipe& recipe, Clock::duration trial, pb::Verdict& verdict);
  /// Names the choice at fault in a rejection, and gives the verdict the recipe without it.
  void narrow(const pb::Recipe& recipe, const std::string& stage, pb::Verdict& verdict);
  /// As `narrow`, for a recipe whose build ended in `error`.
  void narrow_in_build(const pb::Recipe& recipe, const Error& error, pb::Verdict& verdict);

  std::shared_ptr<Environment> environment_;
  SessionRuntime& sessions_;
  int64_t baseline_ = 0;
  std::optional<uint64_t> check_ms_;
  std::string name_;
  bool check_hung_ = false;
  /// After the deadline, one winner that is too slow gets another chance.
  bool sped_up_late_ = false;
  std::optional<pb::Crash> dropped_;
  std::optional<TimePoint> deadline_;
  std::unique_ptr<Stopwatch> stopwatch_;
};

}  // namespace optswarm
