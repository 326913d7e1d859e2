#pragma once

#include <cstdint>
#include <set>

namespace optswarm {

/// Tasks that have their inputs, each known by a number. The lowest goes first.
class TaskQueue {
 public:
  void add(uint64_t task) {
    due_.insert(task);
    ready_.insert(task);
  }

  /// How many are leased to nobody.
  [[nodiscard]] uint64_t ready() const { return ready_.size(); }
  /// One must be ready.
  [[nodiscard]] uint64_t next() const { return *ready_.begin(); }
  [[nodiscard]] bool is_due(uint64_t task) const { return due_.contains(task); }
  [[nodiscard]] bool is_done() const { return due_.empty(); }

  void take(uint64_t task) { ready_.erase(task); }
  void give_back(uint64_t task) {
    if (is_due(task)) ready_.insert(task);
  }
  void finish(uint64_t task) {
    due_.erase(task);
    ready_.erase(task);
  }

 private:
  std::set<uint64_t> due_;
  std::set<uint64_t> ready_;
};

}  // namespace optswarm
