#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "system/files.h"

namespace optswarm {

struct CgroupLimits {
  std::optional<double> cores;
  std::optional<uint64_t> memory;
};

/// The tightest limits of this process's cgroup and its parents, version 1 or 2.
/// `root` stands for "/".
CgroupLimits cgroup_limits(const fs::path& root = "/");

/// The whole cores, at least one, that affinity and cgroups allow.
unsigned usable_cores();

/// The bytes of memory that the machine and cgroups allow.
uint64_t usable_memory();

/// The resident memory of a process in bytes; 0 if it is gone.
uint64_t resident_bytes(pid_t pid);

/// Raises the limit on open files as far as it goes.
void allow_many_sockets();

}  // namespace optswarm
