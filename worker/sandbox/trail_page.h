#pragma once

#include "worker/session/monitor.h"

namespace optswarm {

/// A sandbox's descriptors. 1 and 2 are one file, which its parent reads after a crash.
inline constexpr int kChannelFd = 3;
inline constexpr int kTrailFd = 4;
inline constexpr int kCaptureFd = 5;

/// A Trail mapped from a file that two processes share.
class TrailPage {
 public:
  /// An empty file gets a new Trail.
  explicit TrailPage(int fd);
  TrailPage(const TrailPage&) = delete;
  TrailPage& operator=(const TrailPage&) = delete;
  ~TrailPage();

  Trail& operator*() const { return *trail_; }
  Trail* operator->() const { return trail_; }

 private:
  Trail* trail_ = nullptr;
};

}  // namespace optswarm
