#include "coordinator/store.h"

#include "proto/digest.h"
#include "system/error.h"

namespace optswarm {
namespace {

/// "opts"
constexpr int64_t kApplicationId = 0x6F707473;

constexpr const char* kSchema = R"(
  CREATE TABLE blobs (digest TEXT PRIMARY KEY, touched INTEGER NOT NULL, content BLOB NOT NULL);
  CREATE TABLE jobs (id TEXT PRIMARY KEY, record BLOB NOT NULL);
  CREATE TABLE searches (job TEXT, key TEXT, record BLOB NOT NULL, PRIMARY KEY (job, key));
  CREATE TABLE uses (job TEXT, key TEXT, digest TEXT, PRIMARY KEY (job, key, digest)) WITHOUT ROWID;
  CREATE INDEX uses_by_digest ON uses (digest);
)";

constexpr int kPatienceMs = 2000;
constexpr size_t kSealLength = 16;

using Bytes = Database::Bytes;
using Statement = Database::Statement;

/// A record is followed by its hash, since SQLite does not notice damage inside a value.
std::string sealed(const std::string& record) {
  return record + fmt::format("{:016x}", hash_of(record));
}

template <class Message>
Message record_at(const Statement& row, const fs::path& file) {
  const std::string stored = row.bytes_at(0);
  const size_t length = stored.size() - std::min(stored.size(), kSealLength);
  Message message;
  if (stored != sealed(stored.substr(0, length)) ||
      !message.ParseFromArray(stored.data(), static_cast<int>(length)))
    fail("{}: it is damaged: a record does not match its checksum", file.string());
  return message;
}

}  // namespace

Store::Store(fs::path file) : database_(std::move(file), kPatienceMs) {
  const int64_t version = Statement(database_, "PRAGMA user_version").number();
  if (version > kStoreVersion) {
    refuse(
        "{}: it is a version {} store, written by a newer optswarm; this one reads up to version "
        "{}",
        database_.file().string(), version, kStoreVersion);
  }
  const bool fresh = Statement(database_, "SELECT count(*) FROM sqlite_master").number() == 0;
  if (!fresh && Statement(database_, "PRAGMA application_id").number() != kApplicationId) {
    refuse("{}: it is a database, but not optswarm's", database_.file().string());
  }
  database_.execute(
      "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
      "PRAGMA journal_size_limit = 4194304; PRAGMA temp_store = MEMORY");
  if (!fresh) return;
  transaction([&] {
    database_.execute(kSchema);
    database_.execute(fmt::format("PRAGMA user_version = {}; PRAGMA application_id = {}",
                                  kStoreVersion, kApplicationId)
                          .c_str());
  });
}

void Store::transaction(const std::function<void()>& body) { database_.transaction(body); }

void Store::put_blob(const std::string& digest, const std::string& content, int64_t now) {
  Statement(
      database_,
      "INSERT INTO blobs VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET touched = ?2, content = ?3",
      digest, now, Bytes{content})
      .step();
}

std::optional<std::string> Store::blob(const std::string& digest) {
  Statement query(database_, "SELECT content FROM blobs WHERE digest = ?", digest);
  if (!query.step()) return std::nullopt;
  std::string content = query.bytes_at(0);
  if (digest_of(content) != digest)
    fail("{}: it is damaged: the content of {} does not match its digest",
         database_.file().string(), digest);
  return content;
}

bool Store::has_blob(const std::string& digest) {
  return Statement(database_, "SELECT 1 FROM blobs WHERE digest = ?", digest).step();
}

uint64_t Store::blob_size(const std::string& digest) {
  return Statement(database_, "SELECT length(content) FROM blobs WHERE digest = ?", digest)
      .number();
}

void Store::put_job(const pb::JobRecord& job) {
  Statement(database_, "INSERT INTO jobs VALUES (?, ?) ON CONFLICT DO UPDATE SET record = ?2",
            job.spec().id(), Bytes{sealed(job.SerializeAsString())})
      .step();
}

std::vector<pb::JobRecord> Store::jobs() {
  std::vector<pb::JobRecord> all;
  for (Statement query(database_, "SELECT record FROM jobs ORDER BY rowid"); query.step();)
    all.push_back(record_at<pb::JobRecord>(query, database_.file()));
  return all;
}

void Store::put_search(const std::string& job, const std::string& key,
                       const pb::SearchRecord& search) {
  Statement(database_, "REPLACE INTO searches VALUES (?, ?, ?)", job, key,
            Bytes{sealed(search.SerializeAsString())})
      .step();
  Statement(database_, "DELETE FROM uses WHERE job = ? AND key = ?", job, key).step();
  std::vector<std::string> digests{search.program(), search.catalog(), search.survey(),
                                   search.verdict()};
  for (const pb::Crash& crash : search.crash_reports()) digests.push_back(crash.reproducer());
  for (const std::string& digest : digests)
    Statement(database_, "REPLACE INTO uses VALUES (?, ?, ?)", job, key, digest).step();
}

std::optional<pb::SearchRecord> Store::search(const std::string& job, const std::string& key) {
  Statement query(database_, "SELECT record FROM searches WHERE job = ? AND key = ?", job, key);
  return query.step() ? std::optional(record_at<pb::SearchRecord>(query, database_.file()))
                      : std::nullopt;
}

void Store::delete_job(const std::string& id) {
  transaction([&] {
    Statement(
        database_,
        "DELETE FROM blobs WHERE digest IN (SELECT digest FROM uses WHERE job = ?1) AND NOT EXISTS "
        "(SELECT 1 FROM uses WHERE uses.digest = blobs.digest AND job != ?1)",
        id)
        .step();
    Statement(database_, "DELETE FROM uses WHERE job = ?", id).step();
    Statement(database_, "DELETE FROM searches WHERE job = ?", id).step();
    Statement(database_, "DELETE FROM jobs WHERE id = ?", id).step();
    database_.execute("PRAGMA incremental_vacuum");
  });
}

void Store::prune_blobs(int64_t time) {
  Statement(database_,
            "DELETE FROM blobs WHERE touched < ? AND digest NOT IN (SELECT digest FROM uses)", time)
      .step();
}

}  // namespace optswarm
