#pragma once

#include <map>
#include <string>

#include "coordinator/store.h"
#include "system/error.h"

namespace optswarm {

/// The store's blobs, and those that wait to be saved with the records that name them.
class Blobs {
 public:
  explicit Blobs(Store& store) : store_(store) {}

  /// Returns the digest.
  std::string put(const google::protobuf::MessageLite& message);

  std::optional<std::string> find(const std::string& digest);

  /// 0 if the store lacks it.
  uint64_t stored_size(const std::string& digest) { return store_.blob_size(digest); }

  /// Throws Error if it is missing.
  template <class Message>
  Message get(const std::string& digest) {
    Message message;
    const auto content = find(digest);
    if (!content || !message.ParseFromString(*content)) fail("the store has lost {}", digest);
    return message;
  }

  /// Call the first inside a transaction, and the second once that has succeeded.
  void save(int64_t now);
  void saved() { waiting_.clear(); }

 private:
  Store& store_;
  std::map<std::string, std::string> waiting_;
};

}  // namespace optswarm
