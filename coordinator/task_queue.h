#pragma once

#include <cstdint>
#include <set>

namespace optswarm {

/// Numbers of tasks, from `begin` to just before `end`.
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;
};

/// Tasks that have their inputs, each known by a number. A task is due from when it is added until
/// it is finished, and ready while it is due and leased to nobody.
class TaskQueue {
 public:
  static constexpr uint64_t kNone = UINT64_MAX;

  void add(uint64_t task) {
    due_.insert(task);
    ready_.insert(task);
  }

  [[nodiscard]] uint64_t ready() const { return ready_.size(); }
  /// The lowest that is ready, from `least` on; or kNone.
  [[nodiscard]] uint64_t next(uint64_t least = 0) const {
    const auto found = ready_.lower_bound(least);
    return found != ready_.end() ? *found : kNone;
  }
  [[nodiscard]] bool is_ready(uint64_t task) const { return ready_.contains(task); }
  [[nodiscard]] bool is_due(uint64_t task) const { return due_.contains(task); }
  [[nodiscard]] bool is_done() const { return due_.empty(); }

  void take(uint64_t task) { ready_.erase(task); }
  /// Makes it ready again, unless it is finished or held.
  void give_back(uint64_t task) {
    if (is_due(task) && !held_.contains(task)) ready_.insert(task);
  }
  /// Keeps it due, but never ready again. Returns false if it was held already.
  bool hold(uint64_t task) {
    take(task);
    return held_.insert(task).second;
  }
  void finish(uint64_t task) {
    due_.erase(task);
    ready_.erase(task);
    held_.erase(task);
  }

 private:
  std::set<uint64_t> due_;
  std::set<uint64_t> ready_;
  std::set<uint64_t> held_;
};

}  // namespace optswarm
