#include "proto/frame.h"

#include "system/error.h"

namespace optswarm {
namespace {
constexpr size_t kHeaderBytes = 4;
constexpr size_t kKeptCapacity = size_t{1} << 20;
}  // namespace

std::string frame(const google::protobuf::MessageLite& message) {
  std::string bytes(kHeaderBytes, '\0');
  message.AppendToString(&bytes);
  const size_t length = bytes.size() - kHeaderBytes;
  for (size_t i = 0; i < kHeaderBytes; ++i) {
    bytes[i] = static_cast<char>(length >> (8 * (kHeaderBytes - 1 - i)));
  }
  return bytes;
}

void FrameReader::feed(std::string_view bytes) {
  if (used_ > 0) {
    buffer_.erase(0, used_);
    used_ = 0;
    if (buffer_.empty() && buffer_.capacity() > kKeptCapacity) buffer_.shrink_to_fit();
  }
  buffer_.append(bytes);
}

std::optional<std::string_view> FrameReader::next(size_t limit) {
  const std::string_view rest = std::string_view(buffer_).substr(used_);
  if (rest.size() < kHeaderBytes) return std::nullopt;
  size_t length = 0;
  for (size_t i = 0; i < kHeaderBytes; ++i) {
    length = (length << 8) | static_cast<unsigned char>(rest[i]);
  }
  if (length > limit) fail("a message of {} bytes is over the limit of {}", length, limit);
  if (rest.size() < kHeaderBytes + length) return std::nullopt;
  used_ += kHeaderBytes + length;
  return rest.substr(kHeaderBytes, length);
}

}  // namespace optswarm
