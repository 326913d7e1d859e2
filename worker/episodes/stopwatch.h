#pragma once

#include <functional>
#include <span>
#include <string>

#include "system/files.h"
#include "system/process.h"
#include "worker/session/backend.h"

namespace optswarm {

/// Runs a user's shell command with {} standing for `file`, in the job's folder if it exists here.
/// One that is only a program and its arguments runs without a shell.
Completed run_user_command(const std::string& command, const fs::path& file,
                           const pb::SearchOptions& options, Millis timeout,
                           std::vector<std::string> environment = {});

/// Times two things in turns, each first in half of the pairs so that drift favours neither, and
/// gives the t-interval of the mean logarithm of their ratio, without the highest and the lowest
/// fifth. Each returns seconds.
pb::Timing time_in_pairs(const std::function<double()>& baseline,
                         const std::function<double()>& candidate, int pairs,
                         const std::function<bool()>& stop = {});

/// Times programs against the baseline with the --run commands.
class Stopwatch {
 public:
  /// The pairs that decide whether a gain is real.
  static constexpr int kDecidingPairs = 30;

  /// Of several workloads, the last is held back from the search, and only it decides.
  enum class Use : uint8_t { kSearch, kDecision };
  struct Executable {
    std::string content;
  };

  /// Throws Error if the baseline does not link, fails, or prints something else each time.
  Stopwatch(Environment& environment, Monitor& monitor, std::string baseline_object);
  Stopwatch(Environment& environment, Monitor& monitor, Executable baseline, Use use);

  [[nodiscard]] const Executable& baseline() const { return baseline_; }
  /// The wall time of the workloads; and what they cost, which is that unless they print a figure.
  [[nodiscard]] Clock::duration baseline_time() const { return baseline_time_; }
  [[nodiscard]] double baseline_cost() const { return baseline_cost_; }

  /// Writes a program to one of 26 places. The baseline is in the first.
  fs::path install(const Executable& program, size_t place);
  /// Runs the workloads, and gives their cost. Throws Error if the program fails, or prints other
  /// than the baseline does.
  double lap(const fs::path& program);
  /// Runs the workloads on a program that is slower than the baseline, as one with counters is.
  void exercise(const Executable& program, const std::vector<std::string>& environment);

  /// Throws Error as `lap` does, or if the program does not link.
  pb::Timing compare(const std::string& object, int pairs);
  pb::Timing compare(const Executable& program, int pairs);

 private:
  struct Workload {
    std::string command;
    /// Without its figure.
    std::string output{};
    Millis timeout{};
  };
  struct Run {
    std::string output;
    Clock::duration time;
    /// In nanoseconds, or the figure.
    double cost;
  };

  Run run(const Workload& workload, const fs::path& program,
          const std::vector<std::string>& environment = {});

  Environment& environment_;
  Monitor& monitor_;
  TempFolder folder_;
  Executable baseline_;
  fs::path baseline_file_;
  std::vector<Workload> workloads_;
  Clock::duration baseline_time_{};
  double baseline_cost_ = 0;
};

}  // namespace optswarm
