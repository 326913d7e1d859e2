#include "actors/tls_scribe.h"

#include <openssl/err.h>
#include <unistd.h>

#include <caf/io/network/stream_impl.hpp>
#include <caf/openssl/session.hpp>

#include "telemetry/log.h"

namespace optswarm {
namespace {

namespace net = caf::io::network;

struct TlsPolicy {
  explicit TlsPolicy(caf::openssl::session_ptr made) : session(std::move(made)) {}

  // OpenSSL keeps errors for each thread: one peer's would be taken for the next one's.
  net::rw_state read_some(size_t& result, net::native_socket fd, void* buffer,
                          size_t length) const {
    ERR_clear_error();
    return session->read_some(result, fd, buffer, length);
  }
  net::rw_state write_some(size_t& result, net::native_socket fd, const void* buffer,
                           size_t length) const {
    ERR_clear_error();
    return session->write_some(result, fd, buffer, length);
  }
  [[nodiscard]] bool must_read_more(net::native_socket fd, size_t threshold) const {
    return session->must_read_more(fd, threshold);
  }

  caf::openssl::session_ptr session;
};

class TlsScribe final : public caf::io::scribe {
 public:
  TlsScribe(net::default_multiplexer& multiplexer, int fd, caf::openssl::session_ptr session)
      : scribe(caf::io::connection_handle::from_int(fd)),
        stream_(multiplexer, fd, std::move(session)) {}

  void configure_read(caf::io::receive_policy::config config) override {
    stream_.configure_read(config);
    if (!std::exchange(started_, true)) stream_.start(this);
  }
  void ack_writes(bool enable) override { stream_.ack_writes(enable); }
  std::vector<char>& wr_buf() override { return stream_.wr_buf(); }
  std::vector<char>& rd_buf() override { return stream_.rd_buf(); }
  void flush() override { stream_.flush(this); }
  void graceful_shutdown() override {
    stream_.graceful_shutdown();
    detach(&stream_.backend(), false);
  }
  [[nodiscard]] std::string addr() const override {
    const auto address = net::remote_addr_of_fd(stream_.fd());
    return address ? *address : "";
  }
  [[nodiscard]] uint16_t port() const override {
    const auto number = net::remote_port_of_fd(stream_.fd());
    return number ? *number : 0;
  }
  void add_to_loop() override { stream_.activate(this); }
  void remove_from_loop() override { stream_.passivate(); }

 private:
  bool started_ = false;
  net::stream_impl<TlsPolicy> stream_;
};

}  // namespace

caf::io::scribe_ptr make_tls_scribe(net::default_multiplexer& multiplexer, int fd, bool accepted) {
  try {
    ERR_clear_error();
    if (auto session = caf::openssl::make_session(multiplexer.system(), fd, accepted)) {
      return caf::make_counted<TlsScribe>(multiplexer, fd, std::move(session));
    }
  } catch (const std::exception& error) {
    log::error("cannot read the keys: {}", error.what());
  }
  close(fd);
  return nullptr;
}

}  // namespace optswarm
