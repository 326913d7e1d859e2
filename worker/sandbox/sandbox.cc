#include "worker/sandbox/sandbox.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "system/instrumented.h"
#include "system/resources.h"
#include "system/scratch.h"
#include "system/text.h"
#include "system/trouble.h"

namespace optswarm {
namespace {

constexpr Millis kCheckEvery = 50ms;
constexpr Millis kFrozenLimit = 2s;
constexpr size_t kShownOutput = 4000;
constexpr std::string_view kHung = "hung";

Millis cpu_time(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) == 0) clock_gettime(clock, &time);
  return Millis(time.tv_sec * 1000 + time.tv_nsec / 1'000'000);
}

bool is_stopped(pid_t pid) {
  siginfo_t info{};
  return waitid(P_PID, pid, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 && info.si_pid == pid;
}

void empty(const Fd& file) {
  if (lseek(file.get(), 0, SEEK_CUR) > 0 && ftruncate(file.get(), 0) == 0)
    lseek(file.get(), 0, SEEK_SET);
}

bool came_from_outside(int status) {
  const int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  return number == SIGKILL || number == SIGTERM || number == SIGINT || number == SIGHUP;
}

}  // namespace

std::string describe(const pb::Crash& crash) {
  const std::string subject =
      crash.function().empty() ? crash.action() : crash.action() + " on " + crash.function();
  const std::string_view output = trim(crash.output());
  const char* limit = crash.cause().ends_with("of memory") ? ", the limit of --sandbox-memory" : "";
  return fmt::format("{} {}{}{}{}", subject, crash.cause(), limit, output.empty() ? "" : ": ",
                     output);
}

bool is_hang(const pb::Crash& crash) { return crash.cause().starts_with(kHung); }

Sandbox::Sandbox(uint64_t memory_limit) : memory_limit_(memory_limit) {
  try {
    scratch_.emplace();
  } catch (const Trouble&) {  // NOLINT(bugprone-empty-catch): many tasks write no file.
  }
  try {
    start();
  } catch (const Error& error) {
    throw Trouble(error.what());
  }
}

void Sandbox::start() {
  const fs::path folder = scratch_ ? scratch_->path() : temp_root() / "optswarm-none";
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot start a sandbox: {}", errno_text());
  channel_.emplace(Fd(ends[0]));
  const Fd child_end(ends[1]);
  std::string_view("starting a sandbox").copy(trail_->action.data(), trail_->action.size());
  process_.emplace(Command{
      .argv = {program_invocation_name, "sandbox"},
      .fds = {-1, output_.get(), output_.get(), child_end.get(), trail_file_.get(), capture_.get()},
      .environment = {"TMPDIR=" + folder.string()},
      .program = "/proc/self/exe"});
}

Sandbox::~Sandbox() {
  // A user's command has a process group of its own, which only the sandbox can end.
  if (std::string_view(trail_->action.data()).starts_with("--")) {
    process_->signal(SIGTERM);
    process_->wait(300ms);
  }
}

void Sandbox::send(const pb::Task& task, Millis stage_limit) {
  empty(output_);
  empty(capture_);
  trail_->stop = false;
  trail_->observation = 0;
  stage_limit_ = stage_limit;
  stage_.reset();
  checked_ = Clock::now();
  channel_->send(task);
}

std::optional<pb::Reply> Sandbox::receive(Millis wait) {
  pb::Reply reply;
  switch (channel_->receive(reply, wait)) {
    case Channel::Received::kMessage:
      if (reply.has_trouble()) throw Trouble(reply.trouble());
      used_ |= !reply.has_missing_blobs() && !reply.session().missing() && !reply.has_outcome() &&
               !reply.has_finalist();
      return reply;
    case Channel::Received::kNothingYet:
      if (Clock::now() - checked_ >= kCheckEvery / 2) enforce_limits();
      return std::nullopt;
    case Channel::Received::kClosed:
      break;
  }
  const int status = process_->wait(2s).value_or(SIGKILL);
  const bool abandoned = WIFEXITED(status) && WEXITSTATUS(status) == kAbandonedStatus;
  report_death(abandoned ? "left a module that fails the verifier" : describe_status(status), false,
               came_from_outside(status));
}

void Sandbox::enforce_limits() {
  checked_ = Clock::now();
  if (resident_bytes(pid()) > memory_limit_) {
    report_death(fmt::format("used more than {} MiB of memory", memory_limit_ >> 20), true, false);
  }
  const Millis used = cpu_time(pid());
  const uint64_t stage = trail_->stages.load();
  if (std::exchange(stage_, stage) != stage) stage_began_ = used;
  if (used - stage_began_ > stage_limit_) {
    report_death(
        fmt::format("{}: it used more than {:g} s of CPU time", kHung, to_seconds(stage_limit_)),
        true, false);
  }
  frozen_since_ = is_stopped(pid()) ? frozen_since_.value_or(checked_) : std::optional<TimePoint>();
  if (frozen_since_ && checked_ - *frozen_since_ > kFrozenLimit)
    report_death("was frozen by SIGSTOP", false, true);
}

void Sandbox::report_death(const std::string& cause, bool exhausted, bool outside) {
  process_->kill();
  pb::Crash crash;
  if (!crash.ParseFromString(read_tail(capture_.get(), kMaxMessageBytes))) crash.Clear();
  // A wild write may have reached the trail.
  trail_->action.back() = trail_->function.back() = '\0';
  crash.set_action(valid_utf8(trail_->action.data()));
  crash.set_action_index(trail_->action_index);
  crash.set_function(valid_utf8(trail_->function.data()));
  crash.set_observation(trail_->observation);
  crash.set_cause(cause);
  crash.set_output(valid_utf8(trim(read_tail(output_.get(), kShownOutput))));
  crash.set_exhausted(exhausted);
  // LLVM ends the process if it cannot write a file.
  believe_full_disk(crash.output());
  throw SandboxDied(std::move(crash), outside);
}

bool Sandbox::has_scratch_files() const {
  std::error_code unused;
  return scratch_ && !fs::is_empty(scratch_->path(), unused);
}

std::optional<std::string> Sandbox::close() {
  empty(output_);
  channel_.reset();
  const auto status = process_->wait(kInstrumented ? 60s : 2s);
  if (!status || *status == 0 || WIFSIGNALED(*status) || came_from_outside(*status))
    return std::nullopt;
  return std::string(trim(read_tail(output_.get(), kShownOutput)));
}

}  // namespace optswarm
