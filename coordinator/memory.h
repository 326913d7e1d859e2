#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/store.pb.h"
#include "proto/versions.h"
#include "system/files.h"

namespace optswarm {

class Database;

/// What searches have found, as values under keys, in a folder that any number of processes may
/// use at once. coordinator/program_memory.h says what the values mean.
///
/// Each addition makes a new snapshot, and a value that is replaced stays visible to the earlier
/// ones. Beyond the limit, the values go that were least lately added, or added again.
///
/// A search must never fail for its memory, so `find`, `add` and `summary` only warn. A damaged
/// value is not found, and a file that is too damaged to add to is emptied. Not thread-safe.
class Memory {
 public:
  static constexpr uint64_t kLatest = UINT64_MAX;
  static constexpr uint64_t kUsualLimit = uint64_t{1} << 30;
  static constexpr uint64_t kLeastLimit = uint64_t{64} << 10;

  struct Summary {
    /// The latest. Snapshot 0 is empty.
    uint64_t snapshot = 0;
    /// The snapshots before this one have lost values, to the limit or to `clear`.
    uint64_t oldest_whole = 0;
    /// With those that only earlier snapshots see.
    uint64_t entries = 0;
    uint64_t bytes = 0;
  };

  /// Without a folder, it lasts only as long as this object. Throws Error if the folder cannot be
  /// made; the file is opened when it is needed.
  explicit Memory(const fs::path& folder = {}, uint64_t limit = kUsualLimit);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  /// The file in which a folder holds the memory.
  static fs::path file_in(const fs::path& folder);

  /// Throws Error if the file cannot be opened. Also brings it within the limit.
  void open();

  std::optional<std::string> find(uint64_t key, uint64_t snapshot = kLatest);
  /// All or none. Their checksums need not be set.
  void add(const std::vector<pb::MemoryEntry>& entries);
  Summary summary();
  [[nodiscard]] uint64_t limit() const { return limit_; }
  /// How often a call has failed or has met damage, since this object was made.
  [[nodiscard]] uint64_t errors() const { return errors_; }

  /// The rest throw Error. These two return the number of entries. An export holds the latest
  /// snapshot; an import keeps what is better here, and passes over damaged entries.
  uint64_t export_to(const fs::path& file);
  uint64_t import_from(const fs::path& file);
  void clear();

 private:
  Database& database();
  void set_up();
  /// Runs `change` in a transaction, as the given new snapshot.
  void write(const std::function<void(int64_t)>& change);
  void put(const pb::MemoryEntry& entry, int64_t snapshot);
  void trim(int64_t snapshot);
  uint64_t bytes();
  /// Runs `body`, and once more on an emptied file if it met damage.
  void despite_damage(const std::function<void()>& body);
  void warn(const std::string& complaint);

  fs::path file_;
  uint64_t limit_;
  std::unique_ptr<Database> database_;
  bool is_set_up_ = false;
  uint64_t errors_ = 0;
  std::string complaint_;
};

}  // namespace optswarm
