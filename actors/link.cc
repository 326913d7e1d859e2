// Connections between workers and their coordinator. They are CAF brokers with frames of their own,
// not CAF's remote actors: its protocol trusts any length that a peer states, lets a peer spawn
// actors, and refuses a worker that comes back while its old connection lingers.

#include <sys/socket.h>

#include <caf/actor_system.hpp>
#include <caf/io/broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/io/network/doorman_impl.hpp>
#include <caf/send.hpp>

#include "actors/messages.h"
#include "actors/tls_scribe.h"
#include "proto/frame.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

namespace net = caf::io::network;
using caf::io::connection_handle;

/// Until its first message, a peer is a stranger.
constexpr size_t kGreetingBytes = 4096;
constexpr Millis kGreetingTime = 10s;
constexpr size_t kReadBytes = 16384;
constexpr Millis kTick = 250ms;

net::default_multiplexer& multiplexer_of(caf::io::abstract_broker& broker) {
  return static_cast<net::default_multiplexer&>(broker.backend());
}

caf::io::scribe_ptr make_scribe(caf::io::abstract_broker& broker, int fd, bool tls, bool accepted) {
  net::nonblocking(fd, true);
  net::tcp_nodelay(fd, true);
  return tls ? make_tls_scribe(multiplexer_of(broker), fd, accepted)
             : multiplexer_of(broker).new_scribe(fd);
}

class Doorman final : public net::doorman_impl {
 public:
  Doorman(net::default_multiplexer& multiplexer, int fd, bool tls)
      : doorman_impl(multiplexer, fd), tls_(tls) {}

  bool new_connection() override {
    if (detached()) return false;
    caf::io::scribe_ptr scribe =
        make_scribe(*parent(), acceptor_.accepted_socket(), tls_, /*accepted=*/true);
    if (!scribe) return true;
    const connection_handle handle = scribe->hdl();
    parent()->add_scribe(std::move(scribe));
    return doorman::new_connection(&acceptor_.backend(), handle);
  }

 private:
  bool tls_;
};

template <class In, class Out>
class Link final : public caf::io::broker {
 public:
  Link(caf::actor_config& config, caf::actor owner, bool tls)
      : broker(config), owner_(std::move(owner)), tls_(tls) {}

  caf::behavior make_behavior() override {
    die_on_exceptions(*this);
    tick_later();
    return {
        [this](const Adopt& adopt) { on_adopt(adopt); },
        [this](const caf::io::new_connection_msg& message) { open(message.handle); },
        [this](const caf::io::new_data_msg& message) { on_data(message); },
        [this](const caf::io::connection_closed_msg& message) {
          const auto found = connections_.find(message.handle);
          if (found == connections_.end()) return;
          send(owner_, Closed{found->second.peer});
          handles_.erase(found->second.peer);
          connections_.erase(found);
          if (stopping_ && connections_.empty()) quit();
        },
        [](const caf::io::acceptor_closed_msg&) { fail("the workers' port was closed"); },
        [this](const Parcel<Out>& parcel) {
          const auto found = handles_.find(parcel.peer);
          if (found == handles_.end()) return;
          const std::string bytes = frame(*parcel.message);
          write(found->second, bytes.size(), bytes.data());
          flush(found->second);
        },
        [this](const HangUp& hang_up) {
          if (const auto found = handles_.find(hang_up.peer); found != handles_.end())
            end_soon(connections_.at(found->second));
        },
        [this](Tick) {
          // Shutting the socket down, unlike CAF's close, does not wait for a peer that is frozen.
          for (const auto& [handle, connection] : connections_) {
            if (Clock::now() > connection.deadline)
              ::shutdown(static_cast<int>(handle.id()), SHUT_RDWR);
          }
          tick_later();
        },
        [this](Stop) {
          stopping_ = true;
          for (auto& [handle, connection] : connections_) end_soon(connection);
          if (connections_.empty()) quit();
        },
    };
  }

  void on_exit() override { owner_ = nullptr; }

 private:
  struct Connection {
    Peer peer = 0;
    FrameReader reader{};
    bool greeted = false;
    bool ending = false;
    TimePoint deadline = Clock::now() + kGreetingTime;
  };

  /// A broker's mailbox stays open after it quits, so a tick that it signed would keep it alive.
  /// The member of this name signs all the same.
  void tick_later() { caf::delayed_anon_send(caf::actor_cast<caf::actor>(this), kTick, Tick{}); }

  /// After what is queued has had a moment to leave.
  static void end_soon(Connection& connection) {
    connection.ending = true;
    connection.deadline = std::min(connection.deadline, Clock::now() + 50ms);
  }

  void on_adopt(const Adopt& adopt) {
    if (adopt.listening) {
      add_doorman(caf::make_counted<Doorman>(multiplexer_of(*this), adopt.fd, tls_));
    } else if (caf::io::scribe_ptr scribe =
                   make_scribe(*this, adopt.fd, tls_, /*accepted=*/false)) {
      const connection_handle handle = scribe->hdl();
      add_scribe(std::move(scribe));
      open(handle);
    } else {
      send(owner_, Closed{});
    }
  }

  void open(connection_handle handle) {
    const Peer peer = ++last_peer_;
    connections_[handle] = {.peer = peer};
    handles_[peer] = handle;
    if (stopping_) end_soon(connections_[handle]);
    configure_read(handle, caf::io::receive_policy::at_most(kReadBytes));
    send(owner_, Opened{.peer = peer, .link = caf::actor_cast<caf::actor>(this)});
  }

  void on_data(const caf::io::new_data_msg& data) {
    const auto found = connections_.find(data.handle);
    if (found == connections_.end() || found->second.ending) return;
    Connection& connection = found->second;
    connection.reader.feed({data.buf.data(), data.buf.size()});
    try {
      bool whole = false;
      while (const auto payload =
                 connection.reader.next(connection.greeted ? kMaxMessageBytes : kGreetingBytes)) {
        In message;
        if (!message.ParseFromArray(payload->data(), static_cast<int>(payload->size())))
          fail("its message is not one of optswarm's");
        connection.greeted = whole = true;
        connection.deadline = TimePoint::max();
        send(owner_, parcel(connection.peer, std::move(message)));
      }
      // A long message holds up the heartbeats behind it, so its pieces stand in for them.
      if (!whole && connection.greeted && Clock::now() - last_sign_ > kTick) {
        last_sign_ = Clock::now();
        send(owner_, parcel(connection.peer, In()));
      }
    } catch (const Error& error) {
      log::warning("refused the peer at {}: {}", remote_addr(data.handle), error.what());
      end_soon(connection);
    }
  }

  caf::actor owner_;
  bool tls_;
  bool stopping_ = false;
  Peer last_peer_ = 0;
  TimePoint last_sign_;
  std::unordered_map<connection_handle, Connection> connections_;
  std::unordered_map<Peer, connection_handle> handles_;
};

template <class In, class Out>
caf::actor spawn_link(caf::actor_system& system, caf::actor owner, bool tls) {
  caf::actor_config config{&system.middleman().backend()};
  return system.spawn_class<Link<In, Out>, caf::no_spawn_options>(config, std::move(owner), tls);
}

}  // namespace

caf::actor spawn_coordinator_link(caf::actor_system& system, caf::actor owner, bool tls) {
  return spawn_link<pb::ToCoordinator, pb::ToWorker>(system, std::move(owner), tls);
}

caf::actor spawn_worker_link(caf::actor_system& system, caf::actor owner, bool tls) {
  return spawn_link<pb::ToWorker, pb::ToCoordinator>(system, std::move(owner), tls);
}

}  // namespace optswarm
