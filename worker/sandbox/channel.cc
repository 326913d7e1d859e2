#include "worker/sandbox/channel.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <array>

#include "proto/versions.h"

namespace optswarm {

void Channel::send(const google::protobuf::MessageLite& message) {
  outbox_ += frame(message);
  send_some(MSG_DONTWAIT);
}

void Channel::flush() {
  while (is_sending()) send_some(0);
}

void Channel::send_some(int flags) {
  const ssize_t put =
      ::send(fd(), outbox_.data() + sent_, outbox_.size() - sent_, flags | MSG_NOSIGNAL);
  const bool broken = put < 0 && errno != EAGAIN && errno != EINTR;
  sent_ += put > 0 ? static_cast<size_t>(put) : 0;
  if (broken || sent_ == outbox_.size()) {
    outbox_ = {};
    sent_ = 0;
  }
}

Channel::Received Channel::receive(google::protobuf::MessageLite& message, Millis wait) {
  std::array<char, 65536> chunk;  // NOLINT(*-member-init): recv() fills it
  while (true) {
    if (const auto payload = reader_.next(kMaxMessageBytes)) {
      const bool valid = message.ParseFromArray(payload->data(), static_cast<int>(payload->size()));
      return valid ? Received::kMessage : Received::kClosed;
    }
    if (wait >= 0ms) {
      pollfd event{.fd = fd(),
                   .events = static_cast<int16_t>(is_sending() ? POLLIN | POLLOUT : POLLIN),
                   .revents = 0};
      if (poll(&event, 1, static_cast<int>(wait.count())) <= 0) return Received::kNothingYet;
      if ((event.revents & POLLOUT) != 0) send_some(MSG_DONTWAIT);
      if (event.revents == POLLOUT) continue;
    }
    const ssize_t got = recv(fd(), chunk.data(), chunk.size(), 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return Received::kClosed;
    if (got > 0) reader_.feed({chunk.data(), static_cast<size_t>(got)});
  }
}

void Channel::stay_awake(Millis wait) const {
  pollfd event{.fd = fd(), .events = POLLIN, .revents = 0};
  for (const TimePoint end = Clock::now() + wait; poll(&event, 1, 0) == 0 && Clock::now() < end;)
    sched_yield();
}

}  // namespace optswarm
