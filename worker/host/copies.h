// A winner is checked in a process that has compiled nothing. Starting one takes longer than the
// whole check of a small program, so a slot with many of those keeps one sandbox that never
// compiles, and each check runs in a fork of it.
#pragma once

#include <functional>

#include "proto/sandbox.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// A task to verify asks for a copy by having an empty Lease.decide, which says that more will
/// come.
inline void ask_for_copy(pb::Task& task) { task.mutable_lease()->mutable_decide()->Clear(); }
inline bool asks_for_copy(const pb::Task& task) {
  return task.has_verify() && task.lease().has_decide();
}

/// Runs `work` in a fork of this process, which must have only one thread. Returns whether it came
/// to its end, within limits that suit only a small program.
bool run_in_copy(const std::function<void()>& work);

}  // namespace optswarm
