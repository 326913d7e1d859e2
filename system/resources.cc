#include "system/resources.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace optswarm {
namespace {

template <class T>
void tighten(std::optional<T>& limit, T value) {
  if (value > 0) limit = std::min(limit.value_or(value), value);
}

/// A file that is missing or says "max" or -1 sets no limit.
void read_limits(const fs::path& folder, CgroupLimits& limits) {
  double quota = 0;
  double period = 0;
  std::ifstream(folder / "cpu.max") >> quota >> period;
  if (period == 0) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (period > 0) tighten(limits.cores, quota / period);
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    uint64_t bytes = 0;
    std::ifstream(folder / name) >> bytes;
    tighten(limits.memory, bytes);
  }
}

}  // namespace

CgroupLimits cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // id:controllers:path
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    fs::path folder = root / "sys/fs/cgroup" / line.substr(first + 1, second - first - 1);
    read_limits(folder, limits);
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
      read_limits(folder /= part, limits);
    }
  }
  return limits;
}

unsigned usable_cores() {
  cpu_set_t allowed;
  const double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::max(1U,
                  static_cast<unsigned>(std::min(cores, cgroup_limits().cores.value_or(cores))));
}

uint64_t usable_memory() {
  const auto machine = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(machine, cgroup_limits().memory.value_or(machine));
}

uint64_t resident_bytes(pid_t pid) {
  uint64_t total = 0;
  uint64_t resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", pid)) >> total >> resident;
  return resident * static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
}

void allow_many_sockets() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace optswarm
