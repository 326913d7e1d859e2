#pragma once

#include <poll.h>

#include <functional>
#include <memory>
#include <vector>

#include "actors/keys.h"
#include "proto/api.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The server's side of api.proto, on ZeroMQ. One thread calls `poll`.
class Gateway {
 public:
  /// May be called from any thread, at any later time, even after the gateway is gone.
  using Reply = std::function<void(pb::Response)>;
  using Handler = std::function<void(pb::Request, Reply)>;

  /// Throws Error if it cannot listen.
  Gateway(const Address& address, const Trust& trust, Handler handler);
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;
  ~Gateway();

  /// With the port that it got.
  [[nodiscard]] const Address& address() const;

  /// Passes requests and replies on. Waits up to `wait` for one, or for an event on `others`.
  void poll(Millis wait, const std::vector<pollfd>& others = {});

 private:
  class Sockets;
  std::unique_ptr<Sockets> sockets_;
};

}  // namespace optswarm
