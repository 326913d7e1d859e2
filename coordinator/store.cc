#include "coordinator/store.h"

#include <sqlite3.h>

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

struct Bytes {
  std::string_view view;
};

}  // namespace

class Store::Statement {
 public:
  /// Strings must outlive it.
  template <class... Values>
  Statement(Store& store, const char* sql, const Values&... values) : store_(store) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(store.database_.get(), sql, -1, &prepared, nullptr) != SQLITE_OK)
      store.complain();
    statement_.reset(prepared);
    [[maybe_unused]] int index = 0;
    (bind(++index, values), ...);
  }

  /// Runs to the next row, and says whether there is one.
  bool step() {
    const int code = sqlite3_step(statement_.get());
    if (code != SQLITE_ROW && code != SQLITE_DONE) store_.complain();
    return code == SQLITE_ROW;
  }

  int64_t number() { return step() ? sqlite3_column_int64(statement_.get(), 0) : 0; }

  std::string bytes() {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), 0));
    return data == nullptr ? "" : std::string(data, sqlite3_column_bytes(statement_.get(), 0));
  }

  /// A record is followed by its hash, since SQLite does not notice damage inside a value.
  template <class Message>
  Message record() {
    const std::string stored = bytes();
    const size_t length = stored.size() - std::min(stored.size(), kSealLength);
    Message message;
    if (stored != sealed(stored.substr(0, length)) ||
        !message.ParseFromArray(stored.data(), static_cast<int>(length))) {
      fail("{}: it is damaged: a record does not match its checksum", store_.file_.string());
    }
    return message;
  }

  static std::string sealed(const std::string& record) {
    return record + fmt::format("{:016x}", hash_of(record));
  }

 private:
  static constexpr size_t kSealLength = 16;

  void bind(int index, const std::string& text) {
    sqlite3_bind_text64(statement_.get(), index, text.data(), text.size(), SQLITE_STATIC,
                        SQLITE_UTF8);
  }
  void bind(int index, Bytes blob) {
    sqlite3_bind_blob64(statement_.get(), index, blob.view.data(), blob.view.size(), SQLITE_STATIC);
  }
  void bind(int index, int64_t number) { sqlite3_bind_int64(statement_.get(), index, number); }

  Store& store_;
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_{nullptr, sqlite3_finalize};
};

void Store::Close::operator()(sqlite3* database) const { sqlite3_close(database); }

Store::Store(fs::path file) : file_(std::move(file)) {
  sqlite3* opened = nullptr;
  // An absolute path, so that no file's name is taken for a URI.
  const int code =
      sqlite3_open(file_ == ":memory:" ? file_.c_str() : fs::absolute(file_).c_str(), &opened);
  database_.reset(opened);
  if (code != SQLITE_OK) complain();
  sqlite3_busy_timeout(opened, 2000);
  const int64_t version = Statement(*this, "PRAGMA user_version").number();
  if (version > kStoreVersion) {
    refuse(
        "{}: it is a version {} store, written by a newer optswarm; this one reads up to version "
        "{}",
        file_.string(), version, kStoreVersion);
  }
  const bool fresh = Statement(*this, "SELECT count(*) FROM sqlite_master").number() == 0;
  if (!fresh && Statement(*this, "PRAGMA application_id").number() != kApplicationId) {
    refuse("{}: it is a database, but not optswarm's", file_.string());
  }
  execute(
      "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
      "PRAGMA journal_size_limit = 4194304; PRAGMA temp_store = MEMORY");
  if (!fresh) return;
  transaction([&] {
    execute(kSchema);
    execute(fmt::format("PRAGMA user_version = {}; PRAGMA application_id = {}", kStoreVersion,
                        kApplicationId)
                .c_str());
  });
}

void Store::complain() const {
  const int code = sqlite3_errcode(database_.get());
  // SQLite's own record of errno is lost when it rolls back.
  const int cause = errno == ENOSPC || errno == EFBIG || errno == EDQUOT
                        ? errno
                        : sqlite3_system_errno(database_.get());
  std::string words = sqlite3_errmsg(database_.get());
  if (code == SQLITE_FULL) words += ": " + errno_text(ENOSPC);
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0)
    words += ": " + errno_text(cause);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
    words = "it is damaged: " + words + "\n  restore it, or move it away to start anew";
  fail("{}: {}", file_.string(), words);
}

void Store::execute(const char* sql) {
  if (sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) complain();
}

void Store::transaction(const std::function<void()>& body) {
  execute("BEGIN IMMEDIATE");
  try {
    body();
    execute("COMMIT");
  } catch (...) {
    sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Store::put_blob(const std::string& digest, const std::string& content, int64_t now) {
  Statement(
      *this,
      "INSERT INTO blobs VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET touched = ?2, content = ?3",
      digest, now, Bytes{content})
      .step();
}

std::optional<std::string> Store::blob(const std::string& digest) {
  Statement query(*this, "SELECT content FROM blobs WHERE digest = ?", digest);
  if (!query.step()) return std::nullopt;
  std::string content = query.bytes();
  if (digest_of(content) != digest)
    fail("{}: it is damaged: the content of {} does not match its digest", file_.string(), digest);
  return content;
}

bool Store::has_blob(const std::string& digest) {
  return Statement(*this, "SELECT 1 FROM blobs WHERE digest = ?", digest).step();
}

uint64_t Store::blob_size(const std::string& digest) {
  return Statement(*this, "SELECT length(content) FROM blobs WHERE digest = ?", digest).number();
}

void Store::put_job(const pb::JobRecord& job) {
  Statement(*this, "INSERT INTO jobs VALUES (?, ?) ON CONFLICT DO UPDATE SET record = ?2",
            job.spec().id(), Bytes{Statement::sealed(job.SerializeAsString())})
      .step();
}

std::vector<pb::JobRecord> Store::jobs() {
  std::vector<pb::JobRecord> all;
  for (Statement query(*this, "SELECT record FROM jobs ORDER BY rowid"); query.step();)
    all.push_back(query.record<pb::JobRecord>());
  return all;
}

void Store::put_search(const std::string& job, const std::string& key,
                       const pb::SearchRecord& search) {
  Statement(*this, "REPLACE INTO searches VALUES (?, ?, ?)", job, key,
            Bytes{Statement::sealed(search.SerializeAsString())})
      .step();
  Statement(*this, "DELETE FROM uses WHERE job = ? AND key = ?", job, key).step();
  std::vector<std::string> digests{search.program(), search.catalog(), search.survey(),
                                   search.verdict()};
  for (const pb::Crash& crash : search.crash_reports()) digests.push_back(crash.reproducer());
  for (const std::string& digest : digests)
    Statement(*this, "REPLACE INTO uses VALUES (?, ?, ?)", job, key, digest).step();
}

std::optional<pb::SearchRecord> Store::search(const std::string& job, const std::string& key) {
  Statement query(*this, "SELECT record FROM searches WHERE job = ? AND key = ?", job, key);
  return query.step() ? std::optional(query.record<pb::SearchRecord>()) : std::nullopt;
}

void Store::delete_job(const std::string& id) {
  transaction([&] {
    Statement(
        *this,
        "DELETE FROM blobs WHERE digest IN (SELECT digest FROM uses WHERE job = ?1) AND NOT EXISTS "
        "(SELECT 1 FROM uses WHERE uses.digest = blobs.digest AND job != ?1)",
        id)
        .step();
    Statement(*this, "DELETE FROM uses WHERE job = ?", id).step();
    Statement(*this, "DELETE FROM searches WHERE job = ?", id).step();
    Statement(*this, "DELETE FROM jobs WHERE id = ?", id).step();
    execute("PRAGMA incremental_vacuum");
  });
}

void Store::prune_blobs(int64_t time) {
  Statement(*this,
            "DELETE FROM blobs WHERE touched < ? AND digest NOT IN (SELECT digest FROM uses)", time)
      .step();
}

}  // namespace optswarm
