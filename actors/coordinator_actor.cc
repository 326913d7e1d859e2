#include <caf/actor_system.hpp>

#include "actors/messages.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

constexpr Millis kBusyTick = 25ms;
constexpr Millis kIdleTick = 200ms;

/// The state machines, with ports that send messages.
class Coordinator {
 public:
  Coordinator(CoordinatorOptions options, Registry& registry, std::shared_ptr<NodeState> state)
      : state_(std::move(state)),
        metrics_(registry),
        store_(options.store),
        scheduler_(store_, std::move(options.rules), ports(), options.lease_timeout),
        sessions_(options.sessions, [this](SessionRouter::Host host, pb::HostCall call) {
          pb::ToWorker message;
          *message.mutable_call() = std::move(call);
          send(host.first, std::move(message));
        }) {}

  caf::behavior behavior(caf::event_based_actor* self) {
    self_ = self;
    die_on_exceptions(*self);
    self->send(self, Tick{});
    return {
        [this](const Up& up) { on_message(up); },
        [this](const Ask& ask) { on_request(ask); },
        [this](const Closed& closed) {
          scheduler_.on_disconnect(closed.peer);
          forget(closed.peer);
        },
        [](const Opened&) {},
        [](const HangUp&) {},
        [this](Tick) { tick(); },
        [this](Stop) {
          scheduler_.save();
          state_->unsaved = scheduler_.has_unsaved_work();
          if (const auto open = sessions_.leaks())
            log::warning("closing clients' sessions, {}", *open);
          routes_.clear();
          self_->quit();
        },
    };
  }

 private:
  Scheduler::Ports ports() {
    return {
        .send = [this](WorkerId to, pb::ToWorker message) { send(to, std::move(message)); },
        .drop =
            [this](WorkerId worker) {
              if (worker != 0 && routes_.contains(worker))
                self_->send(routes_[worker], HangUp{worker});
              sessions_.remove_worker(worker);
            },
        .joined = [this](WorkerId worker,
                         const pb::Hello& hello) { sessions_.add_worker(worker, hello.slots()); },
        .around_save =
            [this](const std::function<bool()>& save) {
              const TimePoint begin = Clock::now();
              if (save()) metrics_.store_seconds.Observe(to_seconds(Clock::now() - begin));
            },
        .troubled =
            [this](WorkerId worker, const std::string& complaint) {
              sessions_.remove_worker(worker, complaint);
            }};
  }

  void send(Peer to, pb::ToWorker message) {
    if (const auto route = routes_.find(to); route != routes_.end())
      self_->send(route->second, parcel(to, std::move(message)));
  }

  void forget(Peer peer) {
    routes_.erase(peer);
    sessions_.remove_worker(peer);
  }

  void on_message(const Up& up) {
    if (!routes_.contains(up.peer))
      routes_[up.peer] = caf::actor_cast<caf::actor>(self_->current_sender());
    if (up.message->has_call()) sessions_.on_reply(up.peer, up.message->call());
    if (up.message->has_goodbye() || up.message->heartbeat().draining())
      sessions_.remove_worker(up.peer);
    scheduler_.on_message(up.peer, *up.message);
  }

  void on_request(const Ask& ask) {
    auto reply = [this, begin = Clock::now(), answer = ask.reply](pb::Response response) {
      metrics_.request_seconds.Observe(to_seconds(Clock::now() - begin));
      answer(std::move(response));
    };
    if (ask.request->has_session()) {
      sessions_.on_request(ask.request->session(), reply);
      return;
    }
    // Time before a job is not the job's.
    if (ask.request->has_submit()) advance();
    reply(scheduler_.answer(*ask.request));
  }

  void advance() {
    const auto elapsed = std::chrono::duration_cast<Millis>(Clock::now() - ticked_);
    ticked_ += elapsed;
    scheduler_.tick(elapsed);
    sessions_.tick(elapsed);
  }

  void tick() {
    advance();
    state_->coordinator_seen = ticked_;
    if (ticked_ - shown_ >= kIdleTick) {
      shown_ = ticked_;
      ClusterStats stats = scheduler_.stats();
      stats.sessions = sessions_.stats();
      metrics_.show(stats);
    }
    self_->delayed_send(self_, scheduler_.is_busy() ? kBusyTick : kIdleTick, Tick{});
  }

  caf::event_based_actor* self_ = nullptr;
  std::shared_ptr<NodeState> state_;
  CoordinatorMetrics metrics_;
  Store store_;
  Scheduler scheduler_;
  SessionRouter sessions_;
  /// The link, or the embedded worker, by which each peer is reached.
  std::map<Peer, caf::actor> routes_;
  TimePoint ticked_ = Clock::now();
  TimePoint shown_;
};

}  // namespace

caf::actor spawn_coordinator(caf::actor_system& system, CoordinatorOptions options,
                             Registry& registry, std::shared_ptr<NodeState> state) {
  // On a thread of its own, because it waits for SQLite.
  return system.spawn<caf::detached>(
      [](caf::event_based_actor* self, std::shared_ptr<Coordinator> coordinator) {
        self->attach_functor([held = coordinator]() mutable { held.reset(); });
        return std::exchange(coordinator, nullptr)->behavior(self);
      },
      std::make_shared<Coordinator>(std::move(options), registry, std::move(state)));
}

}  // namespace optswarm
