#pragma once

#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace optswarm {

/// `message` after its length as four big-endian bytes.
std::string frame(const google::protobuf::MessageLite& message);

/// Cuts a byte stream into the payloads of its frames. Memory grows only with the bytes that
/// arrive, whatever length a frame claims.
class FrameReader {
 public:
  void feed(std::string_view bytes);

  /// The next whole payload, valid until the next call. Throws Error if it exceeds `limit`.
  std::optional<std::string_view> next(size_t limit);

 private:
  std::string buffer_;
  size_t used_ = 0;
};

}  // namespace optswarm
