#include "worker/search/stopwatch.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

constexpr Millis kBaselineTimeout = 10min;
constexpr size_t kShownOutput = 2000;

/// The 97.5% quantile of Student's t, by its expansion around the normal quantile.
double t_quantile(double freedom) {
  if (freedom < 2) return 12.71;
  if (freedom < 3) return 4.31;
  return 1.95996 + (2.37227 + (2.8225 + (2.5558 + 1.59 / freedom) / freedom) / freedom) / freedom;
}

}  // namespace

Completed run_user_command(const std::string& command, const fs::path& file,
                           const pb::SearchOptions& options, Millis timeout) {
  std::error_code unused;
  const bool at_home = fs::is_directory(options.directory(), unused);
  return run({.argv = {"/bin/sh", "-c", with_file(command, file)},
              .directory = at_home ? fs::path(options.directory()) : file.parent_path()},
             timeout);
}

pb::Timing time_in_pairs(const std::function<double()>& baseline,
                         const std::function<double()>& candidate, int pairs,
                         const std::function<bool()>& stop) {
  std::vector<double> logs;
  for (int pair = 0; pair < pairs && (pair < 2 || !stop || !stop()); ++pair) {
    const bool baseline_first = pair % 2 == 0;
    const double first = baseline_first ? baseline() : candidate();
    const double second = baseline_first ? candidate() : baseline();
    logs.push_back(std::log(baseline_first ? first / second : second / first));
  }
  const auto count = static_cast<double>(logs.size());
  const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / count;
  double squares = 0;
  for (const double value : logs) squares += (value - mean) * (value - mean);
  const double margin = t_quantile(count - 1) * std::sqrt(squares / (count - 1) / count);
  pb::Timing timing;
  timing.set_speedup(std::exp(mean));
  timing.set_low(std::exp(mean - margin));
  timing.set_high(std::exp(mean + margin));
  timing.set_pairs(logs.size());
  return timing;
}

Stopwatch::Stopwatch(Environment& environment, Monitor& monitor, std::string baseline_object)
    : environment_(environment), monitor_(monitor), baseline_object_(std::move(baseline_object)) {
  with_context("the baseline", [&] {
    baseline_ = link(baseline_object_, "a");
    output_ = run(baseline_, kBaselineTimeout).out;
    // From another folder, as candidates run.
    const Completed again = run(link(baseline_object_, "b"), kBaselineTimeout);
    if (again.out != output_)
      fail("it prints something else on each run, so candidates cannot be checked");
    baseline_time_ = again.time;
  });
}

fs::path Stopwatch::link(const std::string& object, const std::string& name) {
  monitor_.enter("linking");
  // Paths of one length, since the size of the arguments shifts the stack.
  fs::path program = folder_ / name / "program";
  write_file(folder_ / name / "program.o", object);
  environment_.link(folder_ / name / "program.o", program);
  return program;
}

Completed Stopwatch::run(const fs::path& program, Millis timeout) {
  monitor_.enter("--run");
  Completed done =
      run_user_command(environment_.options().run(), program, environment_.options(), timeout);
  if (done.status != 0)
    fail("--run {}\n{}", done.ending(), trim(done.err + done.out).substr(0, kShownOutput));
  return done;
}

pb::Timing Stopwatch::compare(const std::string& object, int pairs) {
  if (object == baseline_object_) return time_in_pairs([] { return 1.0; }, [] { return 1.0; }, 2);
  const fs::path candidate = link(object, "b");
  const auto timed = [&](const fs::path& program) {
    return [this, program] {
      const Completed done = run(program, std::chrono::ceil<Millis>(10 * baseline_time_ + 2s));
      if (done.out != output_) fail("its output differs from the baseline's");
      return to_seconds(done.time);
    };
  };
  timed(candidate)();  // Its first run pays for page faults.
  return time_in_pairs(timed(baseline_), timed(candidate), pairs,
                       [&] { return monitor_.stop_requested(); });
}

}  // namespace optswarm
