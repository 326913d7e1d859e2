#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "worker/host/slot.h"

namespace optswarm {

/// A sandbox that hosts clients' sessions, one call at a time. After a crash, a new one takes its
/// place, and lacks every session. Its calls do not block, unless told to wait. It must be used and
/// destroyed by one thread.
class SessionSlot {
 public:
  /// `pass_limit` is the CPU time for one action.
  SessionSlot(SlotOptions options, Millis pass_limit)
      : options_(std::move(options)), pass_limit_(pass_limit) {}

  void submit(pb::HostCall call);

  /// The oldest call with its reply, if that comes within `wait`.
  std::optional<pb::HostCall> poll(Millis wait);

  /// If the last reply's error is this machine's Trouble, and not the request's fault.
  [[nodiscard]] bool met_trouble() const { return met_trouble_; }

  [[nodiscard]] bool is_busy() const { return !calls_.empty(); }
  /// While it is busy: what to wait on.
  [[nodiscard]] const Channel* channel() const { return sandbox_ ? &sandbox_->channel() : nullptr; }

  /// Ends the sandbox. Returns its complaint if it leaked.
  std::optional<std::string> close();

 private:
  void start_next();

  SlotOptions options_;
  Millis pass_limit_;
  std::unique_ptr<Sandbox> sandbox_;
  /// The first is running.
  std::deque<pb::HostCall> calls_;
  std::string start_error_;
  bool met_trouble_ = false;
  std::optional<std::string> leak_;
};

}  // namespace optswarm
