#include "actors/node.h"

#include <unistd.h>

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/io/middleman.hpp>
#include <caf/openssl/manager.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>
#include <future>

#include "actors/messages.h"
#include "system/scratch.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

constexpr Millis kStuckAfter = 60s;

struct Config : caf::actor_system_config {
  Config(bool networked, const std::optional<Keys::Tls>& tls) {
    // The default scheduler polls, and an idle process should cost nothing.
    set("scheduler.policy", caf::atom("sharing"));
    set("scheduler.max-threads", 1);
    if (!networked) return;
    load<caf::io::middleman>();
    set("middleman.workers", 0);
    if (!tls) return;
    load<caf::openssl::manager>();
    openssl_cafile = tls->authority;
    openssl_certificate = tls->certificate;
    openssl_key = tls->key;
  }
};

}  // namespace

struct Node::Actors {
  Actors(bool networked, const std::optional<Keys::Tls>& keys)
      : tls(keys.has_value()), config(networked, keys) {}

  void stop(caf::actor& actor) {
    if (!actor) return;
    const caf::scoped_actor self(system);
    self->send(actor, Stop{});
    self->wait_for(actor);
    actor = nullptr;
  }

  bool tls;
  Config config;
  caf::actor_system system{config};
  caf::actor coordinator;
  caf::actor worker;
  caf::actor link;
};

void die_on_exceptions(caf::scheduled_actor& actor) {
  actor.set_exception_handler([](caf::scheduled_actor*, std::exception_ptr& thrown) -> caf::error {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::exception& error) {
      log::error("{}", error.what());
    }
    abandon_scratch();
    _exit(static_cast<int>(Exit::kFailed));
  });
}

Node::Node(Registry& registry, bool networked, const std::optional<Keys::Tls>& tls)
    : registry_(registry), actors_(std::make_unique<Actors>(networked, tls)) {}

Node::~Node() { stop(); }

void Node::start_coordinator(CoordinatorOptions options) {
  actors_->coordinator = spawn_coordinator(actors_->system, std::move(options), registry_, state_);
}

void Node::accept_workers(Fd socket) {
  actors_->link = spawn_coordinator_link(actors_->system, actors_->coordinator, actors_->tls);
  caf::anon_send(actors_->link, Adopt{.fd = socket.release(), .listening = true});
}

void Node::post(pb::Request request, std::function<void(pb::Response)> reply) {
  caf::anon_send(actors_->coordinator,
                 Ask{std::make_shared<const pb::Request>(std::move(request)), std::move(reply)});
}

pb::Response Node::exchange(pb::Request request) {
  auto answer = std::make_shared<std::promise<pb::Response>>();
  post(std::move(request),
       [answer](pb::Response response) { answer->set_value(std::move(response)); });
  return answer->get_future().get();
}

void Node::start_worker(WorkerOptions options) {
  options.alone = !actors_->coordinator;
  auto metrics = std::make_shared<WorkerMetrics>(registry_, options.alone);
  actors_->worker = spawn_worker(actors_->system, std::move(options), std::move(metrics), state_);
  if (actors_->coordinator)
    caf::anon_send(actors_->worker, Opened{.peer = 0, .link = actors_->coordinator});
}

void Node::join(Fd socket) {
  if (!actors_->link)
    actors_->link = spawn_worker_link(actors_->system, actors_->worker, actors_->tls);
  state_->connected = true;
  caf::anon_send(actors_->link, Adopt{.fd = socket.release(), .listening = false});
}

bool Node::is_healthy() const {
  return std::min(state_->coordinator_seen.load(), state_->worker_seen.load()) >
         Clock::now() - kStuckAfter;
}

std::vector<std::string> Node::stop() {
  for (caf::actor* actor : {&actors_->worker, &actors_->coordinator, &actors_->link})
    actors_->stop(*actor);
  actors_->system.await_all_actors_done();
  const std::scoped_lock lock(state_->mutex);
  return std::exchange(state_->leaks, {});
}

}  // namespace optswarm
