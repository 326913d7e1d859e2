#include "actors/client.h"

#include <zmq.hpp>

#include "proto/digest.h"
#include "system/error.h"
#include "system/signals.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

constexpr Millis kDeadline = 3s;
/// What is allowed on top for a large message, or a large job.
constexpr size_t kBytesPerSecond = size_t{256} << 10;
constexpr Millis kLongAnswer = 60s;

class RemoteClient final : public Client {
 public:
  RemoteClient(Address address, std::optional<Keys> keys, Millis patience)
      : address_(std::move(address)), keys_(std::move(keys)), patience_(patience) {}

 private:
  pb::Response exchange(pb::Request request) override {
    const std::string bytes = request.SerializeAsString();
    if (bytes.size() > kMaxMessageBytes)
      refuse("a request of {} MiB is over the limit of {} MiB", bytes.size() >> 20,
             kMaxMessageBytes >> 20);
    const bool heavy = answered_ && (request.has_get_blob() || request.has_submit() ||
                                     request.get_job().details());
    const Millis deadline =
        (heavy ? kLongAnswer : kDeadline) + std::chrono::seconds(bytes.size() / kBytesPerSecond);
    const TimePoint begin = Clock::now();
    for (bool warned = false;; warned = true) {
      try {
        pb::Response response = attempt(bytes, deadline);
        if (warned) log::info("the coordinator is back");
        answered_ = true;
        return response;
      } catch (const Error& error) {
        socket_.reset();
        const bool hopeless =
            !answered_ || error.status() == Exit::kUsage || Clock::now() - begin > patience_;
        if (hopeless || wait_for_stop(250ms)) throw;
        if (!warned) log::warning("{}; trying again", error.what());
      }
    }
  }

  void connect() {
    // ZeroMQ would only be silent; a plain connection tells why.
    with_context("the coordinator", [&] { connect_to(address_, kDeadline); });
    const Address number = address_.resolved();
    zmq::socket_t& socket = socket_.emplace(context_, zmq::socket_type::req);
    socket.set(zmq::sockopt::linger, 0);
    socket.set(zmq::sockopt::maxmsgsize, static_cast<int64_t>(2 * kMaxMessageBytes));
    socket.set(zmq::sockopt::ipv6, number.host.find(':') != std::string::npos);
    if (keys_) {
      const std::string secret = keys_->client_secret();
      std::array<char, 41> open{};
      zmq_curve_public(open.data(), secret.c_str());
      socket.set(zmq::sockopt::curve_serverkey, keys_->server_public());
      socket.set(zmq::sockopt::curve_publickey, open.data());
      socket.set(zmq::sockopt::curve_secretkey, secret);
    }
    socket.connect("tcp://" + number.str());
  }

  pb::Response attempt(const std::string& bytes, Millis deadline) {
    if (!socket_) connect();
    void* socket = socket_ ? socket_->handle() : nullptr;
    const TimePoint end = Clock::now() + deadline;
    bool sent = false;
    zmq::message_t answer;
    while (Clock::now() < end) {
      zmq_pollitem_t item{socket, 0, static_cast<int16_t>(sent ? ZMQ_POLLIN : ZMQ_POLLOUT), 0};
      if (zmq_poll(&item, 1, 100) <= 0) continue;
      if (!sent) {
        sent = zmq_send(socket, bytes.data(), bytes.size(), ZMQ_DONTWAIT) >= 0;
      } else if (zmq_msg_recv(answer.handle(), socket, ZMQ_DONTWAIT) >= 0) {
        pb::Response response;
        if (!response.ParseFromArray(answer.data(), static_cast<int>(answer.size())))
          fail("{} is not an optswarm coordinator", address_.str());
        return response;
      }
    }
    fail("the coordinator at {} did not answer within {:.0f} s{}", address_.str(),
         to_seconds(deadline),
         answered_
             ? ""
             : "\n  check that this is its --listen address, and that both have the same --keys");
  }

  Address address_;
  std::optional<Keys> keys_;
  Millis patience_;
  bool answered_ = false;
  zmq::context_t context_;
  std::optional<zmq::socket_t> socket_;
};

}  // namespace

pb::Response Client::ask(pb::Request request) {
  request.set_protocol(kProtocolVersion);
  pb::Response response = exchange(std::move(request));
  if (response.code() == pb::Response::OK) return response;
  const bool usage =
      response.code() == pb::Response::INVALID || response.code() == pb::Response::OVER_LIMIT;
  throw Error(usage ? Exit::kUsage : Exit::kFailed, response.error());
}

std::string Client::blob(const std::string& digest) {
  pb::Request request;
  request.set_get_blob(digest);
  return std::move(*ask(std::move(request)).mutable_blob()->mutable_content());
}

std::string Client::put_blob(std::string content) {
  std::string digest = digest_of(content);
  pb::Request request;
  request.mutable_put_blob()->set_digest(digest);
  request.mutable_put_blob()->set_content(std::move(content));
  ask(std::move(request));
  return digest;
}

pb::JobStatus Client::job(const std::string& id, bool details) {
  pb::Request request;
  request.mutable_get_job()->set_id(id);
  request.mutable_get_job()->set_details(details);
  pb::Response response = ask(std::move(request));
  if (response.jobs().empty()) fail("the coordinator's answer lacks the job");
  return std::move(*response.mutable_jobs(0));
}

std::unique_ptr<Client> connect_client(const Address& address, const std::optional<Keys>& keys,
                                       Millis patience) {
  auto client = std::make_unique<RemoteClient>(address, keys, patience);
  pb::Request greeting;
  greeting.mutable_version();
  client->ask(std::move(greeting));
  return client;
}

}  // namespace optswarm
