#include "worker/host/copies.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "system/files.h"
#include "system/resources.h"
#include "system/units.h"

namespace optswarm {
namespace {

/// The slot watches the sandbox, and not its copies. Both limits are far above what a small program
/// needs, and one that passes either gets a sandbox of its own.
constexpr uint64_t kMostMemory = uint64_t{256} << 20;
constexpr Millis kLongest = 30s;
constexpr int kLookEveryMs = 25;

}  // namespace

bool run_in_copy(const std::function<void()>& work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  const Fd ended(ends[0]);
  Fd alive(ends[1]);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    try {
      work();
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }
  alive = Fd();
  if (child < 0) return false;
  const TimePoint deadline = Clock::now() + kLongest;
  pollfd event{.fd = ended.get(), .events = POLLIN, .revents = 0};
  while (poll(&event, 1, kLookEveryMs) <= 0) {
    if (Clock::now() > deadline || resident_bytes(child) > kMostMemory) kill(child, SIGKILL);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace optswarm
