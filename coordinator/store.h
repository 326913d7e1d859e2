#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/database.h"
#include "proto/store.pb.h"
#include "proto/versions.h"
#include "system/files.h"

namespace optswarm {

/// Jobs, searches and blobs in SQLite. What a call or a transaction has returned from survives
/// kill -9. Every failure is an Error that names the file. Not thread-safe.
class Store {
 public:
  /// Creates the file if need be; ":memory:" is none. A newer version's is refused, untouched.
  explicit Store(fs::path file);

  /// All of `body`'s changes, or none.
  void transaction(const std::function<void()>& body);

  /// `now` is in seconds since 1970.
  void put_blob(const std::string& digest, const std::string& content, int64_t now);
  std::optional<std::string> blob(const std::string& digest);
  bool has_blob(const std::string& digest);
  /// 0 if there is none.
  uint64_t blob_size(const std::string& digest);

  void put_job(const pb::JobRecord& job);
  std::vector<pb::JobRecord> jobs();

  /// The blobs that a search names are kept as long as it is.
  void put_search(const std::string& job, const std::string& key, const pb::SearchRecord& search);
  std::optional<pb::SearchRecord> search(const std::string& job, const std::string& key);

  /// With its searches, and the blobs that only they name.
  void delete_job(const std::string& id);
  /// Deletes the blobs from before `time` that no search names.
  void prune_blobs(int64_t time);

 private:
  Database database_;
};

}  // namespace optswarm
