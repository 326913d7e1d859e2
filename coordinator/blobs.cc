#include "coordinator/blobs.h"

#include "proto/digest.h"

namespace optswarm {

std::string Blobs::put(const google::protobuf::MessageLite& message) {
  std::string content = canonical_bytes(message);
  std::string digest = digest_of(content);
  waiting_[digest] = std::move(content);
  return digest;
}

std::optional<std::string> Blobs::find(const std::string& digest) {
  const auto found = waiting_.find(digest);
  return found != waiting_.end() ? found->second : store_.blob(digest);
}

void Blobs::save(int64_t now) {
  for (const auto& [digest, content] : waiting_) store_.put_blob(digest, content, now);
}

}  // namespace optswarm
