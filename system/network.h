#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "system/files.h"
#include "system/units.h"

namespace optswarm {

struct Address {
  std::string host;
  uint16_t port = 0;

  /// "HOST:PORT", "[V6]:PORT", or ":PORT" for loopback; "tcp://" may come first, and "*" is every
  /// interface. Throws a usage Error.
  static Address parse(std::string_view text);

  /// With the host's name replaced by a number, IPv4 if it has one. Throws Error.
  [[nodiscard]] Address resolved() const;
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string str() const;
};

/// Holds a port for a process yet to start: the system hands it to nobody else, and a server can
/// still listen on it. If `address` has port 0, it gets the one that the system chose.
Fd reserve(Address& address);

/// A listening socket; port 0 as for `reserve`.
Fd listen_on(Address& address);

/// A connected socket that does not block. Resolves the name anew; throws Error after `timeout`,
/// or soon after `give_up` says so.
Fd connect_to(const Address& address, Millis timeout, const std::function<bool()>& give_up = {});

std::string host_name();

}  // namespace optswarm
