#pragma once

#include <google/protobuf/message_lite.h>

#include <cstdint>

#include "proto/frame.h"
#include "system/files.h"
#include "system/units.h"

namespace optswarm {

/// One end of the socket pair between a sandbox and its parent.
class Channel {
 public:
  enum class Received : uint8_t { kMessage, kNothingYet, kClosed };

  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  /// Queues a message, and sends what the socket takes; `receive` sends the rest.
  void send(const google::protobuf::MessageLite& message);
  /// Sends all that is queued, or until the other end is gone.
  void flush();

  /// Waits up to `wait` for something to happen; a negative one is for ever.
  Received receive(google::protobuf::MessageLite& message, Millis wait);

  /// Waits up to `wait` for more to arrive, and gives the core to whoever wants it, but does not
  /// sleep: waking a core that has gone idle can cost as much as a pass.
  void stay_awake(Millis wait) const;

  [[nodiscard]] int fd() const { return socket_.get(); }
  [[nodiscard]] bool is_sending() const { return !outbox_.empty(); }

 private:
  void send_some(int flags);

  Fd socket_;
  FrameReader reader_;
  std::string outbox_;
  size_t sent_ = 0;
};

}  // namespace optswarm
