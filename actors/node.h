#pragma once

// The actors of one process. This header needs none of CAF's.

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "actors/client.h"
#include "coordinator/scheduler.h"
#include "coordinator/session_router.h"
#include "worker/host/slot.h"

namespace optswarm {

struct CoordinatorOptions {
  fs::path store;
  JobRules rules;
  Millis lease_timeout = 10s;
  SessionLimits sessions{};
};

struct WorkerOptions {
  std::string compiler;
  unsigned slots = 1;
  uint64_t memory_limit = 0;
  bool allow_exec = false;
  /// Its process has no coordinator. Node sets it.
  bool alone = false;
};

/// What a node's actors tell its other threads.
struct NodeState {
  /// The coordinator has a connection to this worker; it has also accepted it.
  std::atomic<bool> connected{false};
  std::atomic<bool> welcome{false};
  /// When each actor last ticked.
  std::atomic<TimePoint> coordinator_seen{TimePoint::max()};
  std::atomic<TimePoint> worker_seen{TimePoint::max()};
  /// Connections that were accepted.
  std::atomic<uint64_t> welcomes{0};
  /// The coordinator has stopped, and its last save failed.
  std::atomic<bool> unsaved{false};

  std::mutex mutex;
  std::optional<std::string> refusal;
  std::vector<std::string> leaks;
};

/// A coordinator, a worker, or both, which is the embedded cluster. Use it from one thread. As a
/// Client, it talks to its own coordinator.
class Node final : public Client {
 public:
  /// Only a `networked` node can listen or join; with `tls`, it does so by mutual TLS.
  Node(Registry& registry, bool networked, const std::optional<Keys::Tls>& tls = {});
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() override;

  /// Throws Error if the store cannot be opened.
  void start_coordinator(CoordinatorOptions options);
  /// Accepts workers on a listening socket.
  void accept_workers(Fd socket);
  /// `reply` is called on the coordinator's thread.
  void post(pb::Request request, std::function<void(pb::Response)> reply);

  /// It joins this node's coordinator, if there is one.
  void start_worker(WorkerOptions options);
  /// Has the worker talk over a connected socket, until state().connected is false again.
  void join(Fd socket);

  NodeState& state() { return *state_; }
  /// False if an actor is stuck. Any thread may ask.
  [[nodiscard]] bool is_healthy() const;

  /// Drains the worker, saves, and ends the actors. Returns the complaints of sandboxes that
  /// leaked.
  std::vector<std::string> stop();

 private:
  pb::Response exchange(pb::Request request) override;

  struct Actors;
  Registry& registry_;
  std::shared_ptr<NodeState> state_ = std::make_shared<NodeState>();
  std::unique_ptr<Actors> actors_;
};

}  // namespace optswarm
