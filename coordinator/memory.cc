#include "coordinator/memory.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <thread>

#include "coordinator/database.h"
#include "proto/digest.h"
#include "proto/frame.h"
#include "system/error.h"
#include "system/text.h"
#include "system/units.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

using Statement = Database::Statement;
using Failure = Database::Failure;

/// `born` is the first snapshot that has an entry, and `used` the last that added or replaced it.
constexpr const char* kSchema = R"(
  CREATE TABLE IF NOT EXISTS entries (key INTEGER NOT NULL, born INTEGER NOT NULL,
    used INTEGER NOT NULL, rank INTEGER NOT NULL, checksum INTEGER NOT NULL, value BLOB NOT NULL);
  CREATE INDEX IF NOT EXISTS entries_by_key ON entries (key, born);
  CREATE INDEX IF NOT EXISTS entries_by_use ON entries (used);
  CREATE TABLE IF NOT EXISTS counts (id INTEGER PRIMARY KEY, snapshot INTEGER NOT NULL,
    oldest_whole INTEGER NOT NULL, entries INTEGER NOT NULL);
  INSERT OR IGNORE INTO counts VALUES (0, 0, 0, 0);
)";
constexpr const char* kFind =
    "SELECT key, rank, checksum, value, rowid FROM entries WHERE key = ? AND born <= ? "
    "ORDER BY born DESC, rowid DESC LIMIT 1";

constexpr std::string_view kExportKind = "optswarm memory ";
constexpr std::string_view kExportHeading = "optswarm memory 1";
/// An import is cut into additions of this size, so that searches never wait long for it.
constexpr size_t kImportBatch = 10'000;
/// Far above the largest program's entry, and small enough to hold.
constexpr size_t kLargestEntry = size_t{64} << 20;
/// Half of the usual lease timeout, since the coordinator's own thread waits.
constexpr Millis kPatience = 5s;

uint64_t checksum_of(const pb::MemoryEntry& entry) {
  return hash_of(entry.value(), hash_of(std::to_string(entry.rank()), entry.key()));
}

/// Of a row that begins as those of kFind. Nothing if it is damaged, which SQLite does not notice
/// inside a value.
std::optional<pb::MemoryEntry> entry_at(const Statement& row) {
  pb::MemoryEntry entry;
  entry.set_key(row.number_at(0));
  entry.set_rank(row.number_at(1));
  entry.set_checksum(row.number_at(2));
  entry.set_value(row.bytes_at(3));
  if (entry.checksum() != checksum_of(entry)) return std::nullopt;
  return entry;
}

}  // namespace

// Another format will have another name, so that releases can share a folder.
fs::path Memory::file_in(const fs::path& folder) { return folder / "memory-1.db"; }

Memory::Memory(const fs::path& folder, uint64_t limit)
    : file_(folder.empty() ? ":memory:" : file_in(folder)), limit_(limit) {
  if (!folder.empty()) make_folder(folder);
}

Memory::~Memory() = default;

Database& Memory::database() {
  if (!database_) database_ = std::make_unique<Database>(file_, kPatience.count());
  // SQLite does not wait for another process that is switching the same new file to its log.
  for (const TimePoint end = Clock::now() + kPatience; !is_set_up_;) {
    try {
      set_up();
    } catch (const Error&) {
      if (database_->failure() != Failure::kLocked || Clock::now() > end) throw;
      std::this_thread::sleep_for(10ms);
    }
  }
  return *database_;
}

void Memory::set_up() {
  // A power cut may lose the last additions, but not the file.
  database_->execute(
      "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
      "PRAGMA journal_size_limit = 4194304; PRAGMA temp_store = MEMORY");
  database_->transaction([&] { database_->execute(kSchema); });
  is_set_up_ = true;
}

void Memory::warn(const std::string& complaint) {
  ++errors_;
  if (std::exchange(complaint_, complaint) != complaint) log::warning("{}", complaint);
}

void Memory::despite_damage(const std::function<void()>& body) {
  try {
    return body();
  } catch (const Error&) {
    if (!database_ ||
        (database_->failure() != Failure::kDamaged && database_->failure() != Failure::kRefused))
      throw;
  }
  warn(fmt::format("{}: it is damaged, so the memory starts anew", file_.string()));
  is_set_up_ = false;
  // A connection may hold on to what it has read of the damaged file.
  database_ = std::make_unique<Database>(file_, kPatience.count());
  database_->reset();
  database_.reset();
  body();
}

void Memory::open() {
  despite_damage([&] {
    if (bytes() > limit_) write([](int64_t) {});
  });
}

std::optional<std::string> Memory::find(uint64_t key, uint64_t snapshot) {
  if (snapshot == 0) return std::nullopt;
  try {
    Statement row(database(), kFind, static_cast<int64_t>(key),
                  static_cast<int64_t>(std::min<uint64_t>(snapshot, INT64_MAX)));
    if (!row.step()) return std::nullopt;
    if (auto entry = entry_at(row); entry && entry->key() == key)
      return std::move(*entry->mutable_value());
    warn(fmt::format("{}: a damaged entry is passed over", file_.string()));
  } catch (const Error& error) {
    warn("the memory cannot be read: " + first_line(error.what()));
  }
  return std::nullopt;
}

void Memory::write(const std::function<void(int64_t)>& change) {
  database().transaction([&] {
    Statement(*database_, "UPDATE counts SET snapshot = snapshot + 1").step();
    const int64_t snapshot = Statement(*database_, "SELECT snapshot FROM counts").number();
    change(snapshot);
    trim(snapshot);
    database_->execute("PRAGMA incremental_vacuum");
  });
}

void Memory::put(const pb::MemoryEntry& entry, int64_t snapshot) {
  const auto key = static_cast<int64_t>(entry.key());
  std::optional<pb::MemoryEntry> held;
  int64_t place = 0;
  if (Statement row(*database_, kFind, key, snapshot); row.step()) {
    held = entry_at(row);
    place = row.number_at(4);
  }
  if (held)
    Statement(*database_, "UPDATE entries SET used = ? WHERE rowid = ?", snapshot, place).step();
  if (held && (held->rank() < entry.rank() ||
               (held->rank() == entry.rank() && held->value() == entry.value())))
    return;
  Statement(*database_, "INSERT INTO entries VALUES (?1, ?2, ?2, ?3, ?4, ?5)", key, snapshot,
            entry.rank(), static_cast<int64_t>(checksum_of(entry)), Database::Bytes{entry.value()})
      .step();
  Statement(*database_, "UPDATE counts SET entries = entries + 1").step();
}

uint64_t Memory::bytes() {
  return (Statement(database(), "PRAGMA page_count").number() -
          Statement(database(), "PRAGMA freelist_count").number()) *
         Statement(database(), "PRAGMA page_size").number();
}

void Memory::trim(int64_t snapshot) {
  while (bytes() > limit_) {
    // A hundredth at a time, so that little goes that could have stayed.
    Statement(*database_,
              "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY used, rowid "
              "LIMIT (SELECT max(entries, 0) / 100 + 1 FROM counts))")
        .step();
    const int64_t gone = Statement(*database_, "SELECT changes()").number();
    if (gone == 0) return;
    Statement(*database_, "UPDATE counts SET entries = entries - ?, oldest_whole = ?", gone,
              snapshot)
        .step();
  }
}

void Memory::add(const std::vector<pb::MemoryEntry>& entries) {
  if (entries.empty()) return;
  try {
    despite_damage([&] {
      write([&](int64_t snapshot) {
        for (const pb::MemoryEntry& entry : entries) put(entry, snapshot);
      });
    });
  } catch (const Error& error) {
    warn("nothing is added to the memory: " + first_line(error.what()));
  }
}

Memory::Summary Memory::summary() {
  Summary summary;
  try {
    summary.bytes = bytes();
    Statement row(database(), "SELECT snapshot, oldest_whole, entries FROM counts");
    if (!row.step()) return summary;
    summary.snapshot = row.number_at(0);
    summary.oldest_whole = row.number_at(1);
    summary.entries = row.number_at(2);
  } catch (const Error& error) {
    warn("the memory cannot be read: " + first_line(error.what()));
  }
  return summary;
}

void Memory::clear() {
  despite_damage([&] {
    write([&](int64_t snapshot) {
      database_->execute("DELETE FROM entries");
      Statement(*database_, "UPDATE counts SET entries = 0, oldest_whole = ?", snapshot).step();
    });
  });
  database().execute("PRAGMA wal_checkpoint(TRUNCATE)");
}

uint64_t Memory::export_to(const fs::path& file) {
  // The least lately used first, so that a smaller memory keeps the right ones.
  Statement row(database(),
                "SELECT key, rank, checksum, value FROM entries AS one WHERE NOT EXISTS (SELECT 1 "
                "FROM entries WHERE key = one.key AND (born, rowid) > (one.born, one.rowid)) "
                "ORDER BY used, rowid");
  std::ofstream out(file, std::ios::binary);
  out << kExportHeading << '\n';
  uint64_t count = 0;
  while (out && row.step()) {
    const std::optional<pb::MemoryEntry> entry = entry_at(row);
    if (!entry) continue;
    out << frame(*entry);
    ++count;
  }
  // An empty frame tells a whole export from one that was cut short.
  out << frame(pb::MemoryEntry());
  if (!out.flush()) fail("{}: cannot write it: {}", file.string(), errno_text());
  return count;
}

uint64_t Memory::import_from(const fs::path& file) {
  std::ifstream in(file, std::ios::binary);
  std::array<char, 1 << 16> buffer{};
  if (in) in.getline(buffer.data(), 64);
  if (!in.is_open() || in.bad()) refuse("{}: cannot read it: {}", file.string(), errno_text());
  if (const std::string_view heading = buffer.data(); heading != kExportHeading) {
    refuse("{}: {}", file.string(),
           heading.starts_with(kExportKind) ? "it was exported by a newer optswarm"
                                            : "it is not from `optswarm memory export`");
  }
  uint64_t count = 0;
  std::vector<pb::MemoryEntry> batch;
  size_t batch_bytes = 0;
  const auto flush = [&] {
    despite_damage([&] {
      write([&](int64_t snapshot) {
        for (const pb::MemoryEntry& entry : batch) put(entry, snapshot);
      });
    });
    count += std::exchange(batch, {}).size();
    batch_bytes = 0;
  };
  FrameReader reader;
  const auto next = [&]() -> std::optional<std::string_view> {
    try {
      auto payload = reader.next(kLargestEntry);
      for (; !payload && in; payload = reader.next(kLargestEntry)) {
        in.read(buffer.data(), buffer.size());
        reader.feed({buffer.data(), static_cast<size_t>(in.gcount())});
      }
      return payload;
    } catch (const Error&) {
      return std::nullopt;  // A damaged length, after which no frame can be found.
    }
  };
  std::optional<std::string_view> payload;
  while ((payload = next()) && !payload->empty()) {
    pb::MemoryEntry entry;
    if (!entry.ParseFromArray(payload->data(), static_cast<int>(payload->size())) ||
        entry.checksum() != checksum_of(entry)) {
      warn(fmt::format("{}: a damaged entry is passed over", file.string()));
      continue;
    }
    batch_bytes += payload->size();
    batch.push_back(std::move(entry));
    if (batch.size() == kImportBatch || batch_bytes > kLargestEntry) flush();
  }
  if (!batch.empty()) flush();
  if (!payload || next())
    refuse("{}: it is damaged or cut short; its first {} entries were imported", file.string(),
           count);
  return count;
}

}  // namespace optswarm
