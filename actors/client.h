#pragma once

#include <memory>
#include <string>

#include "actors/keys.h"
#include "proto/api.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The job API, of a coordinator in this process or elsewhere.
class Client {
 public:
  virtual ~Client() = default;

  /// Throws Error with the coordinator's words unless the response is OK.
  pb::Response ask(pb::Request request);

  std::string blob(const std::string& digest);
  /// Returns the digest.
  std::string put_blob(std::string content);
  pb::JobStatus job(const std::string& id, bool details);

 protected:
  virtual pb::Response exchange(pb::Request request) = 0;
};

/// A client over ZeroMQ. If the coordinator does not answer its first request, that is an Error
/// within seconds. If it falls silent later, requests are repeated for `patience`.
std::unique_ptr<Client> connect_client(const Address& address, const std::optional<Keys>& keys,
                                       Millis patience = 10s);

}  // namespace optswarm
