#include "telemetry/endpoint.h"

#include <CivetServer.h>

#include "system/error.h"

namespace optswarm {

/// prometheus-cpp's own Exposer takes no other handlers, so this uses the server beneath it.
class Endpoint::Server final : CivetHandler {
 public:
  Server(const Address& address, Registry& registry, Probes probes)
      : registry_(registry),
        probes_(std::move(probes)),
        server_(std::vector<std::string>{"listening_ports", address.str(), "num_threads", "4",
                                         "request_timeout_ms", "2000"}) {
    server_.addHandler("/", this);
  }

 private:
  bool handleGet(CivetServer* /*server*/, mg_connection* connection) override {
    const std::string_view path = mg_get_request_info(connection)->local_uri;
    const char* status = "200 OK";
    std::string body = "ok\n";
    if (path == "/metrics") {
      body = registry_.scrape();
    } else if (path != "/healthz" && path != "/readyz") {
      status = "404 Not Found";
      body = "there are /metrics, /healthz and /readyz\n";
    } else if (!(path == "/healthz" ? probes_.healthy() : probes_.ready())) {
      status = "503 Service Unavailable";
      body = "no\n";
    }
    const std::string reply = fmt::format(
        "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
        "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
        status, body.size(), body);
    mg_write(connection, reply.data(), reply.size());
    return true;
  }

  Registry& registry_;
  Probes probes_;
  CivetServer server_;
};

Endpoint::Endpoint(Address address, Registry& registry, Probes probes)
    : address_(std::move(address)) {
  // This settles the port, and gives the true cause if it cannot be had; the server gives none.
  listen_on(address_);
  try {
    server_ = std::make_unique<Server>(address_.resolved(), registry, std::move(probes));
  } catch (const CivetException& error) {
    fail("cannot serve metrics on {}: {}", address_.str(), error.what());
  }
}

Endpoint::~Endpoint() = default;

}  // namespace optswarm
