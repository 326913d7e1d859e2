#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "worker/session/backend.h"

namespace optswarm {

class SessionRuntime;

/// An open session of any backend. It ends with this object, which must not outlive its runtime.
class Session {
 public:
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Returns whether the action changed the program. Throws a usage Error if there is none such.
  bool apply(uint32_t action);
  pb::Observation observe(const std::string& space);
  /// The environment's guide: lower is better.
  int64_t score();
  std::string parameter(const std::string& key, const std::string& value);
  /// By the backend's own fork, or else by replay.
  Session fork();

  /// The actions so far that changed the program.
  [[nodiscard]] const std::vector<uint32_t>& effective() const { return effective_; }

 private:
  friend class SessionRuntime;
  using Event = std::variant<uint32_t, std::pair<std::string, std::string>>;

  Session(SessionRuntime& runtime, std::shared_ptr<Environment> environment,
          std::unique_ptr<CompilationSession> backend);

  SessionRuntime* runtime_;
  uint64_t id_;
  std::shared_ptr<Environment> environment_;
  std::unique_ptr<CompilationSession> backend_;
  std::vector<Event> history_;
  std::vector<uint32_t> effective_;
};

/// Starts sessions, and knows which are open. Not thread-safe.
class SessionRuntime {
 public:
  explicit SessionRuntime(Monitor& monitor) : monitor_(monitor) {}

  Session start(const std::shared_ptr<Environment>& environment);

  [[nodiscard]] Monitor& monitor() const { return monitor_; }
  [[nodiscard]] size_t open_sessions() const { return open_.size(); }

  /// For shutdown: one message that lists every open session, if there is any.
  [[nodiscard]] std::optional<std::string> leaks() const;

 private:
  friend class Session;

  Monitor& monitor_;
  uint64_t next_id_ = 1;
  /// The number of actions applied, by session.
  std::map<uint64_t, size_t> open_;
};

}  // namespace optswarm
