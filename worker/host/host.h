#pragma once

#include <functional>
#include <memory>

#include "system/lru_cache.h"
#include "worker/episodes/judge.h"
#include "worker/host/session_host.h"

namespace optswarm {

/// Does a sandbox's tasks with one backend. Not thread-safe.
class Host {
 public:
  using Emit = std::function<void(pb::Reply)>;

  Host(const BackendInfo& backend, Monitor& monitor);

  /// Every failure becomes a reply.
  void perform(const pb::Task& task, const Emit& emit);

  /// Ends what it holds, and names the sessions that are still open after that.
  std::optional<std::string> shut_down();

 private:
  void dispatch(const pb::Task& task, const Emit& emit);
  /// Null if the task lacks the blobs for it.
  std::shared_ptr<Judge> judge_for(const pb::Task& task);
  static void run_episodes(Judge& judge, const pb::Episodes& episodes, const Emit& emit);

  std::unique_ptr<Backend> backend_;
  Monitor& monitor_;
  SessionRuntime sessions_;
  SessionHost clients_;
  LruCache<std::string, std::shared_ptr<Judge>> judges_;
};

/// The main function of a sandbox process.
int sandbox_main(const BackendInfo& backend);

}  // namespace optswarm
