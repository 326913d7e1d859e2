#pragma once

#include <functional>
#include <memory>

#include "system/network.h"
#include "telemetry/registry.h"

namespace optswarm {

/// Serves /metrics, /healthz and /readyz on threads of its own.
class Endpoint {
 public:
  /// Both may be called from any thread.
  struct Probes {
    /// False only if a restart would help.
    std::function<bool()> healthy;
    std::function<bool()> ready;
  };

  /// Throws Error if it cannot listen.
  Endpoint(Address address, Registry& registry, Probes probes);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  [[nodiscard]] const Address& address() const { return address_; }

 private:
  class Server;
  Address address_;
  std::unique_ptr<Server> server_;
};

}  // namespace optswarm
