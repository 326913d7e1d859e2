#pragma once

// What actors send each other inside one process. A link puts the Protobuf messages on the wire.

#include <caf/actor.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/event_based_actor.hpp>
#include <functional>
#include <memory>

#include "actors/node.h"

namespace optswarm {

/// Names a connection. The embedded worker's is 0.
using Peer = uint64_t;

template <class Message>
struct Parcel {
  Peer peer = 0;
  std::shared_ptr<const Message> message;
};
using Up = Parcel<pb::ToCoordinator>;
using Down = Parcel<pb::ToWorker>;

template <class Message>
Parcel<Message> parcel(Peer peer, Message message) {
  return {peer, std::make_shared<const Message>(std::move(message))};
}

/// To a link: take over a listening or a connected socket; end a connection.
struct Adopt {
  int fd = -1;
  bool listening = false;
};
struct HangUp {
  Peer peer = 0;
};
/// From a link.
struct Opened {
  Peer peer = 0;
  caf::actor link;
};
struct Closed {
  Peer peer = 0;
};

struct Ask {
  std::shared_ptr<const pb::Request> request;
  std::function<void(pb::Response)> reply;
};

/// To a slot, and back.
struct Run {
  std::shared_ptr<const Assignment> assignment;
};
struct Ran {
  size_t slot = 0;
  std::shared_ptr<pb::LeaseResult> result;
};

/// To a slot: this job needs it no more.
struct Release {
  std::string job;
};
/// From a slot for sessions.
struct Troubled {
  std::string trouble;
};

struct Tick {};
struct Stop {};

/// Has an exception end the process. By CAF's default, only the actor would end, in silence.
void die_on_exceptions(caf::scheduled_actor& actor);

/// Throws Error if the store cannot be opened.
caf::actor spawn_coordinator(caf::actor_system& system, CoordinatorOptions options,
                             Registry& registry, std::shared_ptr<NodeState> state);
caf::actor spawn_worker(caf::actor_system& system, WorkerOptions options,
                        std::shared_ptr<WorkerMetrics> metrics, std::shared_ptr<NodeState> state);

/// A CAF broker that carries its owner's parcels over any number of connections.
caf::actor spawn_coordinator_link(caf::actor_system& system, caf::actor owner, bool tls);
caf::actor spawn_worker_link(caf::actor_system& system, caf::actor owner, bool tls);

}  // namespace optswarm

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Up)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Down)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Adopt)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::HangUp)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Opened)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Closed)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Ask)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Run)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Ran)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Release)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Troubled)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Tick)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(optswarm::Stop)
