#pragma once

#include <optional>
#include <set>
#include <string>

#include "system/files.h"
#include "system/network.h"

namespace optswarm {

/// A folder from `optswarm keygen`. Each side reads only its own files, so the others may be
/// missing; a missing one of its own is a usage Error.
class Keys {
 public:
  enum class Role : uint8_t { kCoordinator, kWorker };
  struct Tls {
    fs::path authority;
    fs::path certificate;
    fs::path key;
  };

  explicit Keys(fs::path folder) : folder_(std::move(folder)) {}

  /// Writes a new set. It never overwrites keys.
  void generate() const;

  [[nodiscard]] Tls tls(Role role) const;

  /// CURVE keys, in Z85.
  [[nodiscard]] std::string server_secret() const { return curve_key("server.secret"); }
  [[nodiscard]] std::string server_public() const { return curve_key("server.public"); }
  [[nodiscard]] std::string client_secret() const { return curve_key("client.secret"); }
  [[nodiscard]] std::set<std::string> allowed_clients() const {
    return curve_keys(clients_.c_str());
  }
  void read_clients_from(const fs::path& file) { clients_ = fs::absolute(file); }

 private:
  [[nodiscard]] std::set<std::string> curve_keys(const char* name) const;
  [[nodiscard]] std::string curve_key(const char* name) const;

  fs::path folder_;
  fs::path clients_ = "clients.allow";
};

/// How a process may talk to others.
struct Trust {
  std::optional<Keys> keys;
  bool insecure = false;

  /// Throws a usage Error for an address off loopback, unless there are keys or `insecure`.
  void check(const Address& address) const;
};

}  // namespace optswarm
