#pragma once

#include <functional>
#include <span>
#include <string>

#include "system/files.h"
#include "system/process.h"
#include "worker/session/backend.h"

namespace optswarm {

/// Runs a user's shell command with {} standing for `file`, in the job's folder if it exists here.
Completed run_user_command(const std::string& command, const fs::path& file,
                           const pb::SearchOptions& options, Millis timeout);

/// Times two things in turns, each first in half of the pairs so that drift favours neither, and
/// gives the t-interval of the mean logarithm of their ratio. Each returns seconds.
pb::Timing time_in_pairs(const std::function<double()>& baseline,
                         const std::function<double()>& candidate, int pairs,
                         const std::function<bool()>& stop = {});

/// Times programs against the baseline with the --run command.
class Stopwatch {
 public:
  /// The pairs that decide whether a gain is real.
  static constexpr int kDecidingPairs = 30;

  /// Throws Error if the baseline does not link, fails, or prints something else each time.
  Stopwatch(Environment& environment, Monitor& monitor, std::string baseline_object);

  [[nodiscard]] Clock::duration baseline_time() const { return baseline_time_; }

  /// Throws Error if the program does not link, fails, or prints other than the baseline does.
  pb::Timing compare(const std::string& object, int pairs);

 private:
  fs::path link(const std::string& object, const std::string& name);
  Completed run(const fs::path& program, Millis timeout);

  Environment& environment_;
  Monitor& monitor_;
  TempFolder folder_;
  std::string baseline_object_;
  fs::path baseline_;
  std::string output_;
  Clock::duration baseline_time_{};
};

}  // namespace optswarm
