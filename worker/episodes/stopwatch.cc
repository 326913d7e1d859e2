#include "worker/episodes/stopwatch.h"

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

std::vector<std::string> words_of(const std::string& command) {
  if (command.find_first_of("|&;<>()$`\\*?[#~!\n") == std::string::npos) {
    std::vector<std::string> words = shell_words(command);
    if (!words.empty() && words[0].starts_with('/')) return words;
  }
  return {"/bin/sh", "-c", command};
}

/// Takes the number after `prefix` out of a text, if it has one.
std::optional<double> take_figure(std::string& text, const std::string& prefix) {
  const size_t at = text.rfind(prefix);
  if (at == std::string::npos) return std::nullopt;
  const char* begin = text.c_str() + at + prefix.size();
  char* end = nullptr;
  const double figure = std::strtod(begin, &end);
  if (!(figure >= 1 && figure < 1e12)) return std::nullopt;
  text.erase(at + prefix.size(), end - begin);
  return figure;
}

Stopwatch::Executable linked(Environment& environment, Monitor& monitor, std::string object) {
  monitor.enter("linking");
  pb::Build build;
  build.set_object(std::move(object));
  return {environment.executable(build)};
}

}  // namespace

Completed run_user_command(const std::string& command, const fs::path& file,
                           const pb::SearchOptions& options, Millis timeout,
                           std::vector<std::string> environment) {
  std::error_code unused;
  const bool at_home = fs::is_directory(options.directory(), unused);
  return run({.argv = words_of(with_file(command, file)),
              .directory = at_home ? fs::path(options.directory()) : file.parent_path(),
              .environment = std::move(environment)},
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
  // Tukey and McLaughlin's interval: other load makes a few pairs far off, either way.
  std::ranges::sort(logs);
  const ptrdiff_t outer = std::ssize(logs) / 5;
  const auto count = static_cast<double>(std::ssize(logs) - 2 * outer);
  const double mean = std::accumulate(logs.begin() + outer, logs.end() - outer, 0.0) / count;
  std::fill_n(logs.begin(), outer, logs.begin()[outer]);
  std::fill_n(logs.rbegin(), outer, logs.rbegin()[outer]);
  const double centre =
      std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
  double squares = 0;
  for (const double value : logs) squares += (value - centre) * (value - centre);
  const double margin = t_quantile(count - 1) * std::sqrt(squares / (count - 1) / count);
  pb::Timing timing;
  timing.set_speedup(std::exp(mean));
  timing.set_low(std::exp(mean - margin));
  timing.set_high(std::exp(mean + margin));
  timing.set_pairs(logs.size());
  return timing;
}

Stopwatch::Stopwatch(Environment& environment, Monitor& monitor, std::string baseline_object)
    : Stopwatch(environment, monitor, linked(environment, monitor, std::move(baseline_object)),
                Use::kSearch) {}

Stopwatch::Stopwatch(Environment& environment, Monitor& monitor, Executable baseline, Use use)
    : environment_(environment),
      monitor_(monitor),
      baseline_(std::move(baseline)),
      baseline_file_(install(baseline_, 0)) {
  workloads_.push_back({.command = environment.options().run()});
  for (const std::string& command : environment.options().more_runs())
    workloads_.push_back({.command = command});
  if (use == Use::kDecision) workloads_ = {workloads_.back()};
  if (use == Use::kSearch && workloads_.size() > 1) workloads_.pop_back();
  with_context("the baseline", [&] {
    for (Workload& workload : workloads_) {
      workload.timeout = kBaselineTimeout;
      workload.output = run(workload, baseline_file_).output;
      // From another folder, as candidates run.
      const Run again = run(workload, install(baseline_, 1));
      if (again.output != workload.output)
        fail("it prints something else on each run, so candidates cannot be checked");
      workload.timeout = std::chrono::ceil<Millis>(10 * again.time + 2s);
      baseline_time_ += again.time;
      baseline_cost_ += again.cost;
    }
  });
}

fs::path Stopwatch::install(const Executable& program, size_t place) {
  // Paths of one length, since the size of the arguments shifts the stack.
  fs::path file = folder_ / std::string(1, static_cast<char>('a' + place % 26)) / "program";
  write_scratch(file, program.content);
  fs::permissions(file, fs::perms::owner_all);
  return file;
}

Stopwatch::Run Stopwatch::run(const Workload& workload, const fs::path& program,
                              const std::vector<std::string>& environment) {
  monitor_.enter("--run");
  const pb::SearchOptions& options = environment_.options();
  Completed done =
      run_user_command(workload.command, program, options, workload.timeout, environment);
  if (done.status != 0)
    fail("--run {}\n{}", done.ending(), trim(done.err + done.out).substr(0, kShownOutput));
  std::optional<double> cost = 1e9 * to_seconds(done.time);
  if (!options.figure().empty()) cost = take_figure(done.out, options.figure());
  if (!cost) cost = take_figure(done.err, options.figure());
  if (!cost) fail("--run prints no number from 1 to 10^12 after \"{}\"", options.figure());
  return {.output = std::move(done.out), .time = done.time, .cost = *cost};
}

double Stopwatch::lap(const fs::path& program) {
  double cost = 0;
  for (const Workload& workload : workloads_) {
    const Run done = run(workload, program);
    if (done.output != workload.output) fail("its output differs from the baseline's");
    cost += done.cost;
  }
  return cost;
}

void Stopwatch::exercise(const Executable& program, const std::vector<std::string>& environment) {
  const fs::path file = install(program, 1);
  for (Workload workload : workloads_) {
    workload.timeout *= 10;
    run(workload, file, environment);
  }
}

pb::Timing Stopwatch::compare(const std::string& object, int pairs) {
  return compare(linked(environment_, monitor_, object), pairs);
}

pb::Timing Stopwatch::compare(const Executable& program, int pairs) {
  if (program.content == baseline_.content)
    return time_in_pairs([] { return 1.0; }, [] { return 1.0; }, 2);
  const fs::path candidate = install(program, 1);
  // Its first run pays for page faults. Figures that repeat exactly need no more pairs.
  const double first = lap(candidate);
  const bool exact = !environment_.options().figure().empty() && lap(candidate) == first &&
                     lap(baseline_file_) == baseline_cost_;
  return time_in_pairs([&] { return lap(baseline_file_); }, [&] { return lap(candidate); },
                       exact ? 2 : pairs, [&] { return monitor_.stop_requested(); });
}

}  // namespace optswarm
