#include <unistd.h>

#include <caf/actor_system.hpp>
#include <caf/stateful_actor.hpp>

#include "actors/messages.h"
#include "system/scratch.h"
#include "telemetry/log.h"
#include "worker/host/session_slot.h"
#include "worker/host/worker.h"

namespace optswarm {
namespace {

constexpr Millis kTick = 100ms;
constexpr Millis kSessionPassLimit = 60s;

void report(NodeState& state, std::vector<std::string> leaks) {
  const std::scoped_lock lock(state.mutex);
  for (std::string& leak : leaks) state.leaks.push_back(std::move(leak));
}

/// Slots wait for their sandboxes, so each has a thread of its own.
caf::behavior slot_actor(caf::event_based_actor* self, size_t index, const SlotOptions& options,
                         const std::shared_ptr<NodeState>& state) {
  die_on_exceptions(*self);
  auto slot = std::make_shared<Slot>(options);
  return {
      [=](const Run& run) {
        return Ran{index, std::make_shared<pb::LeaseResult>(slot->run(*run.assignment))};
      },
      [=](const Release& release) { slot->release(release.job); },
      [=](Stop) {
        report(*state, slot->close());
        self->quit();
      },
  };
}

caf::behavior session_actor(caf::event_based_actor* self, const caf::actor& worker,
                            const SlotOptions& options, const std::shared_ptr<NodeState>& state) {
  die_on_exceptions(*self);
  auto slot = std::make_shared<SessionSlot>(options, kSessionPassLimit);
  auto peer = std::make_shared<Peer>();
  const auto poll = [=] {
    if (auto call = slot->poll(25ms); call && slot->met_trouble()) {
      // The coordinator then takes the call to another worker.
      self->send(worker, Troubled{call->reply().error()});
    } else if (call) {
      pb::ToCoordinator message;
      *message.mutable_call() = std::move(*call);
      self->send(worker, parcel(*peer, std::move(message)));
    }
    if (slot->is_busy()) self->send(self, Tick{});
  };
  return {
      [=](const Down& down) {
        *peer = down.peer;
        const bool polling = slot->is_busy();
        slot->submit(down.message->call());
        if (!polling) poll();
      },
      [=](Tick) { poll(); },
      [=](Stop) {
        if (auto leak = slot->close()) report(*state, {*leak});
        self->quit();
      },
  };
}

class WorkerActor final : public caf::event_based_actor {
 public:
  WorkerActor(caf::actor_config& config, const WorkerOptions& options,
              std::shared_ptr<WorkerMetrics> metrics, std::shared_ptr<NodeState> state)
      : event_based_actor(config),
        slot_options_{.memory_limit = options.memory_limit,
                      .metrics = std::move(metrics),
                      .neighbours = options.slots},
        state_(std::move(state)),
        slot_count_(options.slots),
        alone_(options.alone),
        worker_(hello_of(options),
                {.send = [this](pb::ToCoordinator message) { send_up(std::move(message)); },
                 .start = [this](size_t slot,
                                 Assignment assignment) { start(slot, std::move(assignment)); },
                 .release = [this](const std::string& job) { release(job); },
                 .room = [this] { return room(); },
                 // A local search has no other worker, and may need no scratch file at all.
                 .watchful = options.alone}) {}

  caf::behavior make_behavior() override {
    die_on_exceptions(*this);
    slot_options_.metrics->slots.Set(slot_count_);
    sweep_scratch();
    send(this, Tick{});
    return {
        [this](const Opened& opened) {
          peer_ = opened.peer;
          link_ = opened.link;
          worker_.on_connect();
        },
        [this](const Closed&) {
          link_ = nullptr;
          worker_.on_disconnect();
          stop_all(session_slots_);
          publish();
          state_->connected = false;
        },
        [this](const Down& down) { on_message(down); },
        [this](const Up& up) {
          if (link_ && up.peer == peer_) send(link_, up);
        },
        [this](const Ran& ran) {
          slot_options_.metrics->record(*ran.result);
          worker_.on_slot_done(ran.slot, std::move(*ran.result));
          publish();
        },
        [this](const Troubled& troubled) {
          worker_.on_trouble(troubled.trouble);
          publish();
        },
        [this](Tick) {
          // Its own count, so that a process that was frozen does not blame the coordinator.
          if (!worker_.tick(kTick) && link_) send(link_, HangUp{peer_});
          publish_trouble();
          state_->worker_seen = Clock::now();
          delayed_send(this, kTick, Tick{});
        },
        [this](Stop) {
          stopping_ = true;
          worker_.drain();
          publish();
        },
    };
  }

 private:
  static pb::Hello hello_of(const WorkerOptions& options) {
    pb::Hello hello;
    hello.set_protocol(kProtocolVersion);
    hello.set_compiler(options.compiler);
    hello.set_name(fmt::format("{}/{}", host_name(), getpid()));
    hello.set_slots(options.slots);
    hello.set_allow_exec(options.allow_exec);
    return hello;
  }

  void send_up(pb::ToCoordinator message) {
    if (link_) send(link_, parcel(peer_, std::move(message)));
  }

  void start(size_t index, Assignment assignment) {
    caf::actor& slot = slots_[index];
    if (!slot) slot = spawn<caf::detached>(slot_actor, index, slot_options_, state_);
    send(slot, Run{std::make_shared<const Assignment>(std::move(assignment))});
  }

  void release(const std::string& job) {
    for (const auto& [index, slot] : slots_) send(slot, Release{job});
  }

  [[nodiscard]] Room room() const {
    // What fills the disk may be left from a process that was killed.
    if (in_trouble_) sweep_scratch();
    return scratch_room();
  }

  void on_message(const Down& down) {
    if (down.message->has_call() && down.message->call().slot() < slot_count_ && !in_trouble_) {
      caf::actor& slot = session_slots_[down.message->call().slot()];
      if (!slot)
        slot = spawn<caf::detached>(session_actor, caf::actor_cast<caf::actor>(this), slot_options_,
                                    state_);
      send(slot, down);
    }
    if (down.message->has_welcome()) ++state_->welcomes;
    worker_.on_message(*down.message);
    publish();
  }

  void stop_all(std::map<size_t, caf::actor>& slots) {
    for (const auto& [index, slot] : std::exchange(slots, {})) send(slot, Stop{});
  }

  void publish_trouble() {
    if (in_trouble_ != worker_.trouble().empty()) return;
    in_trouble_ = !in_trouble_;
    slot_options_.metrics->in_trouble.Set(in_trouble_ ? 1 : 0);
    if (in_trouble_) stop_all(session_slots_);
    // In a local search, the coordinator says so in the same log.
    if (!alone_) return;
    if (in_trouble_) {
      log::warning("{}; taking no work until that is mended", worker_.trouble());
    } else {
      log::info("taking work again");
    }
  }

  /// Tells other threads how things stand, and ends once it has drained.
  void publish() {
    publish_trouble();
    state_->welcome = worker_.is_welcome() && !stopping_;
    slot_options_.metrics->connected.Set(worker_.is_welcome() ? 1 : 0);
    slot_options_.metrics->busy_slots.Set(static_cast<double>(worker_.busy_slots()));
    if (worker_.refusal()) {
      const std::scoped_lock lock(state_->mutex);
      state_->refusal = worker_.refusal();
    }
    if (!stopping_ || worker_.busy_slots() > 0) return;
    pb::ToCoordinator message;
    message.set_goodbye(true);
    if (worker_.is_welcome()) send_up(std::move(message));
    stop_all(slots_);
    stop_all(session_slots_);
    link_ = nullptr;
    quit();
  }

  SlotOptions slot_options_;
  std::shared_ptr<NodeState> state_;
  unsigned slot_count_;
  bool alone_;
  Worker worker_;
  Peer peer_ = 0;
  caf::actor link_;
  std::map<size_t, caf::actor> slots_;
  std::map<size_t, caf::actor> session_slots_;
  bool stopping_ = false;
  bool in_trouble_ = false;
};

}  // namespace

caf::actor spawn_worker(caf::actor_system& system, WorkerOptions options,
                        std::shared_ptr<WorkerMetrics> metrics, std::shared_ptr<NodeState> state) {
  return system.spawn<WorkerActor>(std::move(options), std::move(metrics), std::move(state));
}

}  // namespace optswarm
