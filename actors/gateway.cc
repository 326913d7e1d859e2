#include "actors/gateway.h"

#include <sys/eventfd.h>

#include <mutex>
#include <thread>
#include <zmq_addon.hpp>

#include "system/error.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

using Frames = std::vector<zmq::message_t>;

constexpr int kRequestsPerPoll = 64;

/// Replies on their way to the gateway's thread.
struct Outbox {
  std::mutex mutex;
  std::vector<Frames> replies;
  Fd wakeup{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::thread::id owner = std::this_thread::get_id();
};

pb::Response invalid(const std::string& why) {
  pb::Response response;
  response.set_code(pb::Response::INVALID);
  response.set_error(why);
  return response;
}

}  // namespace

class Gateway::Sockets {
 public:
  Sockets(const Address& wanted, const Trust& trust, Handler handler)
      : address(wanted), handler_(std::move(handler)), keys_(trust.keys) {
    trust.check(address);
    router_.set(zmq::sockopt::linger, 100);
    router_.set(zmq::sockopt::maxmsgsize, static_cast<int64_t>(kMaxMessageBytes));
    router_.set(zmq::sockopt::rcvhwm, 16);
    router_.set(zmq::sockopt::handshake_ivl, 10'000);
    router_.set(zmq::sockopt::tcp_keepalive, 1);
    authenticator_.set(zmq::sockopt::linger, 0);
    if (keys_) {
      std::ignore = keys_->allowed_clients();
      authenticator_.bind("inproc://zeromq.zap.01");
      router_.set(zmq::sockopt::curve_server, true);
      router_.set(zmq::sockopt::curve_secretkey, keys_->server_secret());
    }
    const Address number = address.resolved();
    router_.set(zmq::sockopt::ipv6, number.host.find(':') != std::string::npos);
    try {
      router_.bind("tcp://" + number.str());
    } catch (const zmq::error_t& error) {
      fail("cannot listen on {}: {}", address.str(), error.what());
    }
    address.port = Address::parse(router_.get(zmq::sockopt::last_endpoint)).port;
  }

  void poll(Millis wait, const std::vector<pollfd>& others) {
    send_replies();
    std::vector<zmq_pollitem_t> items{{router_.handle(), 0, ZMQ_POLLIN, 0},
                                      {nullptr, outbox_->wakeup.get(), ZMQ_POLLIN, 0}};
    if (keys_) items.push_back({authenticator_.handle(), 0, ZMQ_POLLIN, 0});
    for (const pollfd& other : others) {
      items.push_back({nullptr, other.fd,
                       static_cast<int16_t>((other.events & POLLOUT) != 0 ? ZMQ_POLLIN | ZMQ_POLLOUT
                                                                          : ZMQ_POLLIN),
                       0});
    }
    if (zmq_poll(items.data(), static_cast<int>(items.size()), wait.count()) <= 0) return;
    try {
      eventfd_t count = 0;
      if (items[1].revents != 0) eventfd_read(outbox_->wakeup.get(), &count);
      if (keys_ && items[2].revents != 0) authenticate();
      for (int i = 0; items[0].revents != 0 && i < kRequestsPerPoll && receive(); ++i) {
      }
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) throw;
    }
    send_replies();
  }

  Address address;

 private:
  /// Answers ZeroMQ's question (RFC 27) whether a client's key is allowed.
  void authenticate() {
    Frames question;
    if (!zmq::recv_multipart(authenticator_, std::back_inserter(question),
                             zmq::recv_flags::dontwait))
      return;
    bool allowed = false;
    try {
      std::array<char, 41> key{};
      allowed = question.size() > 6 && question[6].size() == 32 &&
                zmq_z85_encode(key.data(), question[6].data<uint8_t>(), 32) != nullptr && keys_ &&
                keys_->allowed_clients().contains(key.data());
    } catch (const Error& error) {
      log::error("{}", error.what());
    }
    if (!allowed)
      log::warning("refused a client at {}: its key is not in clients.allow",
                   question.at(3).to_string());
    Frames answer;
    for (const std::string& part : std::vector<std::string>{"1.0", question.at(1).to_string(),
                                                            allowed ? "200" : "400", "", "", ""})
      answer.emplace_back(part);
    zmq::send_multipart(authenticator_, answer);
  }

  bool receive() {
    auto envelope = std::make_shared<Frames>();
    if (!zmq::recv_multipart(router_, std::back_inserter(*envelope), zmq::recv_flags::dontwait))
      return false;
    const zmq::message_t body = std::move(envelope->back());
    envelope->pop_back();
    Reply reply = [envelope, outbox = outbox_](const pb::Response& response) {
      envelope->emplace_back(response.SerializeAsString());
      const std::scoped_lock lock(outbox->mutex);
      outbox->replies.push_back(std::move(*envelope));
      if (std::this_thread::get_id() != outbox->owner) eventfd_write(outbox->wakeup.get(), 1);
    };
    pb::Request request;
    if (!request.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
      reply(invalid("the message is not an optswarm.v1.Request"));
    } else if (request.protocol() == 0 || request.protocol() > kProtocolVersion) {
      reply(invalid(fmt::format("the client speaks protocol {}, and the server protocol {}",
                                request.protocol(), kProtocolVersion)));
    } else {
      handler_(std::move(request), std::move(reply));
    }
    return true;
  }

  void send_replies() {
    std::vector<Frames> replies;
    {
      const std::scoped_lock lock(outbox_->mutex);
      replies.swap(outbox_->replies);
    }
    // A router drops what it cannot deliver, and never waits.
    for (Frames& reply : replies) zmq::send_multipart(router_, reply, zmq::send_flags::dontwait);
  }

  Handler handler_;
  std::optional<Keys> keys_;
  zmq::context_t context_;
  zmq::socket_t authenticator_{context_, zmq::socket_type::rep};
  zmq::socket_t router_{context_, zmq::socket_type::router};
  std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
};

Gateway::Gateway(const Address& address, const Trust& trust, Handler handler)
    : sockets_(std::make_unique<Sockets>(address, trust, std::move(handler))) {}

Gateway::~Gateway() = default;

const Address& Gateway::address() const { return sockets_->address; }

void Gateway::poll(Millis wait, const std::vector<pollfd>& others) { sockets_->poll(wait, others); }

}  // namespace optswarm
