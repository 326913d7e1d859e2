#pragma once

#include <map>
#include <memory>
#include <string>

#include "proto/session.pb.h"
#include "system/lru_cache.h"
#include "worker/session/runtime.h"

namespace optswarm {

/// Holds the sessions of the session service's clients, inside a sandbox.
class SessionHost {
 public:
  SessionHost(Backend& backend, SessionRuntime& runtime) : backend_(backend), runtime_(runtime) {}

  pb::HostReply serve(const pb::HostRequest& request);
  void end_all() { sessions_.clear(); }
  void close_programs() { environments_.clear(); }

 private:
  using Names = google::protobuf::RepeatedPtrField<std::string>;
  struct Open {
    Session session;
    std::shared_ptr<Environment> environment;
  };

  /// False if it lacks the program or the session.
  bool try_serve(const pb::HostRequest& request, pb::HostReply& reply);
  /// Null if it has not seen the program, and `program` is empty.
  std::shared_ptr<Environment> environment(const std::string& digest, const Names& extra_actions,
                                           const std::string& program);
  Open* session(uint64_t id, const pb::HostRequest& request);
  static bool step(Open& open, const pb::Step& step);
  void observe(Session& session, const Names& spaces, pb::SessionReply& reply);

  Backend& backend_;
  SessionRuntime& runtime_;
  LruCache<std::string, std::shared_ptr<Environment>> environments_{32};
  std::map<uint64_t, Open> sessions_;
};

}  // namespace optswarm
