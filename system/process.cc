#include "system/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "system/error.h"
#include "system/scratch.h"
#include "system/signals.h"
#include "system/text.h"
#include "system/trouble.h"

namespace optswarm {
namespace {

constexpr size_t kMaxOutputBytes = size_t{256} << 20;

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(std::vector<std::string> settings) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    const std::string_view name = setting.substr(0, setting.find('=') + 1);
    if (std::ranges::none_of(settings, [&](const std::string& s) { return s.starts_with(name); })) {
      settings.emplace_back(setting);
    }
  }
  return settings;
}

/// Runs between fork and exec, where only async-signal-safe calls are allowed.
[[noreturn]] void become(const char* program, const Command& command, char* const* argv,
                         char* const* envp, std::vector<int>& fds, int report, pid_t parent) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  const int count = static_cast<int>(fds.size());
  report = fcntl(report, F_DUPFD_CLOEXEC, count);
  for (int& fd : fds) {
    fd = fcntl(fd >= 0 ? fd : open("/dev/null", O_RDWR | O_CLOEXEC), F_DUPFD_CLOEXEC, count);
  }
  for (int i = 0; i < count; ++i) dup2(fds[i], i);
  close_range(count, ~0U, CLOSE_RANGE_CLOEXEC);
  if (command.directory.empty() || chdir(command.directory.c_str()) == 0)
    execve(program, argv, envp);
  const int cause = errno;
  std::ignore = write(report, &cause, sizeof cause);
  _exit(127);
}

}  // namespace

Process::Process(const Command& command) {
  const std::string& name = command.argv.at(0);
  const auto program = command.program.empty() ? find_program(name) : command.program;
  if (!program) fail("cannot run {}: it is not installed, or not on the PATH", name);
  const std::vector<std::string> environment = environment_with(command.environment);
  const std::vector<char*> argv = pointers_to(command.argv);
  const std::vector<char*> envp = pointers_to(environment);
  std::vector<int> fds = command.fds;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot run {}: {}", name, errno_text());
  const Fd report(ends[0]);
  {
    const Fd child_end(ends[1]);
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ < 0) fail("cannot run {}: {}", name, errno_text());
    if (pid_ == 0)
      become(program->c_str(), command, argv.data(), envp.data(), fds, ends[1], parent);
  }
  int cause = 0;
  if (TEMP_FAILURE_RETRY(read(report.get(), &cause, sizeof cause)) > 0) {
    kill();
    fail("cannot run {}{}: {}", name,
         command.directory.empty() ? "" : " in " + command.directory.string(), errno_text(cause));
  }
}

Process::~Process() { kill(); }

void Process::signal(int number) const {
  if (!status_) ::kill(pid_, number);
}

std::optional<int> Process::wait(Millis timeout) {
  if (status_) return status_;
  const TimePoint deadline = Clock::now() + timeout;
  // Where there is no pidfd, poll ignores the descriptor and only sleeps.
  const Fd handle(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  while (true) {
    siginfo_t info{};
    if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0) break;
    const auto left = std::chrono::ceil<Millis>(deadline - Clock::now());
    if (left <= 0ms) return std::nullopt;
    pollfd ended{.fd = handle.get(), .events = POLLIN, .revents = 0};
    poll(&ended, 1, static_cast<int>(std::min(left, handle ? 1000ms : 1ms).count()));
  }
  return kill();
}

int Process::kill() {
  if (!status_) {
    // Before the child is reaped, so that its id cannot yet belong to another group.
    ::kill(-pid_, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    status_ = status;
  }
  return *status_;
}

std::string describe_status(int wait_status) {
  if (!WIFSIGNALED(wait_status))
    return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  const char* name = sigabbrev_np(WTERMSIG(wait_status));
  return name != nullptr ? fmt::format("was killed by SIG{}", name)
                         : fmt::format("was killed by signal {}", WTERMSIG(wait_status));
}

std::string Completed::ending() const {
  return timed_out ? fmt::format("did not end within {:.0f} s", to_seconds(time))
                   : describe_status(status);
}

Completed run(Command command, Millis timeout) {
  const Fd out = memory_file();
  const Fd err = memory_file();
  command.fds.resize(std::max<size_t>(command.fds.size(), 3));
  std::ranges::copy(std::array{-1, out.get(), err.get()}, command.fds.begin());
  Process process(command);
  const TimePoint start = Clock::now();
  Completed completed;
  const auto drop_old = [](const Fd& fd) {
    const off_t old = lseek(fd.get(), 0, SEEK_CUR) - static_cast<off_t>(kMaxOutputBytes);
    if (old > 0) fallocate(fd.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, old);
  };
  while (!process.wait(std::min(timeout, 100ms)) && !completed.timed_out) {
    completed.timed_out = Clock::now() - start >= timeout;
    drop_old(out);
    drop_old(err);
    if (stop_signal() == 0) continue;
    process.kill();
    die_on_stop_signals();
  }
  completed.time = Clock::now() - start;
  completed.status = process.kill();
  completed.out = read_tail(out.get(), kMaxOutputBytes);
  completed.err = read_tail(err.get(), kMaxOutputBytes);
  if (has_adopted_scratch()) suspect_command(completed);
  return completed;
}

std::string with_file(const std::string& command, const fs::path& file) {
  // The user may have put quotes around the braces already.
  const std::string bare = replace_all(replace_all(command, "\"{}\"", "{}"), "'{}'", "{}");
  return replace_all(bare, "{}", shell_quote(file.string()));
}

Completed run_shell(const std::string& command, const fs::path& file, const fs::path& directory,
                    Millis timeout, std::vector<std::string> environment) {
  // The watcher's pipe closes when this process ends, and it then ends its own process group.
  constexpr const char* kWatched =
      R"({ read -r _ <&3; kill -KILL 0; } >/dev/null 2>&1 & exec /bin/sh -c "$0" 3<&-)";
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot run {}: {}", command, errno_text());
  const Fd watched(ends[0]);
  const Fd held(ends[1]);
  std::error_code unused;
  return run({.argv = {"/bin/sh", "-c", kWatched, with_file(command, file)},
              .directory = fs::is_directory(directory, unused) ? directory : file.parent_path(),
              .fds = {-1, -1, -1, watched.get()},
              .environment = std::move(environment)},
             timeout);
}

std::optional<fs::path> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* path = secure_getenv("PATH");
  for (const std::string& folder : split(path != nullptr ? path : "/usr/bin:/bin", ':')) {
    fs::path candidate = fs::path(folder) / name;
    std::error_code unused;
    if (access(candidate.c_str(), X_OK) == 0 && fs::is_regular_file(candidate, unused))
      return candidate;
  }
  return std::nullopt;
}

}  // namespace optswarm
