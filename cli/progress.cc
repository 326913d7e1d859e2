#include "cli/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "proto/options.h"
#include "system/files.h"

namespace optswarm {
namespace {

constexpr int kBarWidth = 20;
constexpr std::string_view kClearLine = "\r\033[K";

double fraction_done(const pb::JobStatus& job) {
  const pb::Budget& budget = job.budget();
  const double done =
      budget.time_ms() != 0
          ? static_cast<double>(job.elapsed_ms()) / static_cast<double>(budget.time_ms())
          : static_cast<double>(job.episodes()) / static_cast<double>(budget.episodes()) /
                job.program_count();
  return std::min(done, 1.0);
}

std::string words_for(const pb::JobStatus& job) {
  const auto count = [&](const char* state) {
    return std::ranges::count(job.programs(), state, &pb::ProgramStatus::status);
  };
  if (job.slots() == 0) {
    return !runs_commands(job.options()) ? "waiting for a worker"
                                         : "waiting for a worker with --allow-exec";
  }
  if (count("queued") == job.programs_size()) return "building the baseline";
  // Until the end, a score is a sum over single functions. It lacks what code shared between them
  // and the linker save.
  const bool estimated = job.options().scope() != "module" &&
                         count("searching") + count("queued") + count("checking") != 0;
  std::string words = fmt::format("{}best {:.3f}x", estimated ? "estimated " : "", job.ratio());
  if (job.programs_size() == 1)
    words += fmt::format(" ({} -> {})", job.programs(0).baseline(), job.programs(0).best());
  words += fmt::format(", {} episodes, {} steps", job.episodes(), job.steps());
  if (job.crashes() > 0) words += fmt::format(", {} crashes", job.crashes());
  return count("searching") + count("queued") == 0 ? words + ", checking" : words;
}

size_t columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress() : terminal_(isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (terminal_) write_all(STDERR_FILENO, kClearLine);
}

void Progress::show(const pb::JobStatus& job) { show(fraction_done(job), words_for(job)); }

void Progress::show_loading(size_t loaded, size_t inputs) {
  if (Clock::now() < next_line_) return;
  show(0, fmt::format("loaded {} of {}", loaded, inputs));
  if (terminal_) next_line_ = Clock::now() + 100ms;
}

void Progress::show(double done, const std::string& words) {
  const TimePoint now = Clock::now();
  if (!terminal_ && now < next_line_) return;
  const std::string line =
      fmt::format("{:3.0f}% {:.0f}s {}", 100 * done, to_seconds(now - started_), words);
  if (terminal_) {
    const std::string bar = fmt::format(
        "[{:<{}}] {}", std::string(static_cast<size_t>(done * kBarWidth), '#'), kBarWidth, line);
    write_all(STDERR_FILENO, std::string(kClearLine) + bar.substr(0, columns() - 1));
  } else {
    write_all(STDERR_FILENO, line + "\n");
    // A long run does not fill a log.
    next_line_ = now + std::clamp<Clock::duration>((now - started_) / 4, 2s, 1min);
  }
}

}  // namespace optswarm
