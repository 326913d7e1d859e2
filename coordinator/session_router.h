#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "coordinator/job_table.h"
#include "system/lru_cache.h"

namespace optswarm {

struct SessionLimits {
  size_t sessions = 1024;
  /// Requests that changed one session, all of which a replay needs.
  size_t history = 100'000;
  /// A client that is silent for this long has its sessions reaped.
  Millis idle = 60s;
  /// Programs without a session are forgotten beyond this.
  size_t program_bytes = size_t{512} << 20;
};

/// The session service as a state machine. It places sessions on hosts, which are sandboxes, and
/// keeps each one's history, so that it can be rebuilt on any host. Not thread-safe; the ports must
/// not call back into it.
class SessionRouter {
 public:
  using Reply = std::function<void(pb::Response)>;
  /// A worker, and one of its slots.
  using Host = std::pair<uint64_t, uint32_t>;

  SessionRouter(SessionLimits limits, std::function<void(Host, pb::HostCall)> call)
      : limits_(limits), call_(std::move(call)), programs_(limits.program_bytes) {}

  /// `reply` is called once, now or later.
  void on_request(const pb::SessionRequest& request, Reply reply);
  void on_reply(uint64_t worker, const pb::HostCall& call);

  void add_worker(uint64_t worker, uint32_t slots);
  /// Its sessions move when they are next used; its calls under way, now. `complaint` is for a
  /// worker in trouble, and is told to a client whose request finds no other.
  void remove_worker(uint64_t worker, const std::string& complaint = "");
  /// Fails a call that its host cannot serve, where there is no other machine to try.
  void give_up(uint64_t id, const std::string& why);

  void tick(Millis elapsed);

  [[nodiscard]] SessionStats stats() const;
  /// For shutdown: one message that lists the open sessions, if there are any.
  [[nodiscard]] std::optional<std::string> leaks() const;

 private:
  using Program = std::shared_ptr<const std::string>;
  struct Session {
    std::string client;
    Program program;
    std::optional<Host> host{};
    /// Its start, and the requests that changed it.
    std::vector<pb::SessionRequest> history{};
    bool busy = false;
  };
  struct Call {
    pb::SessionRequest request;
    Reply reply;
    /// The session that it works on, and the one that it makes; or 0.
    uint64_t session = 0;
    uint64_t made = 0;
    Program program{};
    Host host{};
    int attempts = 0;
    /// Observations that crashed their host, by index, and so are left out.
    std::map<int, std::string> failed{};
    Millis waited{};
    /// Of the last worker that got into trouble while it had the call.
    std::string complaint{};
  };

  void admit(Call& call);
  Program program(const std::string& digest);
  /// `in_full` adds what a host needs that has not seen the program or the session.
  void send(uint64_t id, bool in_full);
  void succeed(Call& call, const pb::HostReply& reply, pb::SessionReply& answer);
  void complete(uint64_t id, pb::Response response);
  void end(uint64_t session);
  void move(Session& session, std::optional<Host> host);

  [[nodiscard]] pb::Response no_host(const Call& call, const std::string& message) const;

  SessionLimits limits_;
  /// Of the workers that are in trouble.
  std::map<uint64_t, std::string> complaints_;
  std::function<void(Host, pb::HostCall)> call_;
  LruCache<std::string, Program> programs_;
  /// How many sessions each has.
  std::map<Host, size_t> hosts_;
  std::map<uint64_t, Session> sessions_;
  /// When each client with a session was last heard.
  std::map<std::string, Millis> heard_;
  std::map<uint64_t, Call> calls_;
  /// Calls that found no host.
  std::vector<uint64_t> waiting_;
  /// From a random start, so that no id of the service before a restart names a session now.
  uint64_t next_id_ = (uint64_t{std::random_device()()} << 20) + 1;
  Millis now_{};
  SessionStats stats_;
};

}  // namespace optswarm
