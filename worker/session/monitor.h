#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "proto/sandbox.pb.h"
#include "proto/versions.h"
#include "system/units.h"

namespace optswarm {

/// What a sandbox is doing, in memory that it shares with its parent, so that the parent can tell
/// after a crash.
struct Trail {
  /// Counts the stages entered: while it stands still, the time goes to one of them.
  std::atomic<uint64_t> stages{0};
  /// Set by the parent: end the task soon.
  std::atomic<bool> stop{false};
  int32_t action_index = -1;
  uint32_t observation = 0;
  std::array<char, 512> action{};
  std::array<char, 512> function{};
};

/// A backend's line to whoever watches it. Not thread-safe.
class Monitor {
 public:
  /// Unwatched.
  Monitor() = default;
  /// Writes reproducers to the file `capture_fd`.
  Monitor(Trail& trail, int capture_fd) : trail_(&trail), capture_fd_(capture_fd) {}
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() = default;

  /// Names what runs from now on, and starts its time limit. `index` is its place in the catalog.
  void enter(std::string_view action, int index = -1);
  void enter_function(std::string_view name);
  /// See Crash.observation.
  void enter_observation(uint32_t number) { trail_->observation = number; }

  /// Whether the stage just entered has crashed before, so that its input should be captured.
  [[nodiscard]] bool capturing() const { return capturing_; }
  /// Keeps a reproducer: `command` runs this stage on `input`, saved as input.bc.
  void capture(std::string_view input, std::string_view command) const;
  void capture_stage(std::string action) { capture_stage_ = std::move(action); }

  [[nodiscard]] bool stop_requested() const { return trail_->stop.load(std::memory_order_relaxed); }

  /// For metrics.
  void count_run(const std::string& action, Clock::duration time);
  void count_gain(const std::string& action, int64_t gain);
  void count_cache(const char* cache, bool hit);
  /// What was counted since the last call.
  pb::Usage take_usage();

  /// Steps whose resulting state became known, and those of them for which no pass ran.
  void count_step(bool remembered) {
    ++steps_;
    remembered_ += remembered ? 1 : 0;
  }
  /// While it lives, steps are not counted.
  class Uncounted {
   public:
    explicit Uncounted(Monitor& monitor)
        : monitor_(monitor), steps_(monitor.steps_), remembered_(monitor.remembered_) {}
    Uncounted(const Uncounted&) = delete;
    Uncounted& operator=(const Uncounted&) = delete;
    ~Uncounted() {
      monitor_.steps_ = steps_;
      monitor_.remembered_ = remembered_;
    }

   private:
    Monitor& monitor_;
    uint64_t steps_;
    uint64_t remembered_;
  };
  [[nodiscard]] uint64_t steps() const { return steps_; }
  [[nodiscard]] uint64_t remembered() const { return remembered_; }

 private:
  Trail own_trail_;
  Trail* trail_ = &own_trail_;
  int capture_fd_ = -1;
  std::string capture_stage_;
  bool capturing_ = false;
  uint64_t steps_ = 0;
  uint64_t remembered_ = 0;
  std::map<std::string, pb::ActionUse> actions_;
  /// Misses and hits, by the address of the cache's name.
  std::map<const char*, std::array<uint64_t, 2>> caches_;
};

/// Ends the process as a crash of the current stage, because its result cannot be used.
[[noreturn]] void abandon(std::string_view why);
inline constexpr int kAbandonedStatus = 70;

}  // namespace optswarm
