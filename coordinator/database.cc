#include "coordinator/database.h"

#include <sqlite3.h>

#include "system/error.h"

namespace optswarm {

Database::Statement::~Statement() {
  sqlite3_reset(statement_);
  sqlite3_clear_bindings(statement_);
}

bool Database::Statement::step() {
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_.complain();
  return code == SQLITE_ROW;
}

int64_t Database::Statement::number_at(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string Database::Statement::bytes_at(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return data == nullptr ? "" : std::string(data, sqlite3_column_bytes(statement_, column));
}

void Database::Statement::bind(int index, const std::string& text) {
  sqlite3_bind_text64(statement_, index, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
}

void Database::Statement::bind(int index, Bytes blob) {
  sqlite3_bind_blob64(statement_, index, blob.view.data(), blob.view.size(), SQLITE_STATIC);
}

void Database::Statement::bind(int index, int64_t number) {
  sqlite3_bind_int64(statement_, index, number);
}

void Database::Close::operator()(sqlite3* database) const { sqlite3_close(database); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database(fs::path file, int patience_ms) : file_(std::move(file)) {
  sqlite3* opened = nullptr;
  // An absolute path, so that no file's name is taken for a URI.
  const int code =
      sqlite3_open(file_ == ":memory:" ? file_.c_str() : fs::absolute(file_).c_str(), &opened);
  database_.reset(opened);
  if (code != SQLITE_OK) complain();
  sqlite3_busy_timeout(opened, patience_ms);
}

sqlite3_stmt* Database::prepared(const char* sql) {
  auto& known = statements_[sql];
  if (!known) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(database_.get(), sql, -1, &statement, nullptr) != SQLITE_OK) complain();
    known.reset(statement);
  }
  return known.get();
}

Database::Failure Database::failure() const {
  switch (failure_) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return Failure::kDamaged;
    case SQLITE_BUSY:
      return Failure::kLocked;
    case SQLITE_ERROR:
    case SQLITE_CONSTRAINT:
      return Failure::kRefused;
    default:
      return Failure::kOther;
  }
}

void Database::complain() {
  failure_ = sqlite3_errcode(database_.get());
  // SQLite's own record of errno is lost when it rolls back.
  const int cause = errno == ENOSPC || errno == EFBIG || errno == EDQUOT
                        ? errno
                        : sqlite3_system_errno(database_.get());
  std::string words = sqlite3_errmsg(database_.get());
  if (failure_ == SQLITE_FULL) words += ": " + errno_text(ENOSPC);
  if ((failure_ == SQLITE_IOERR || failure_ == SQLITE_CANTOPEN) && cause != 0)
    words += ": " + errno_text(cause);
  if (failure() == Failure::kDamaged)
    words = "it is damaged: " + words + "\n  restore it, or move it away to start anew";
  fail("{}: {}", file_.string(), words);
}

void Database::execute(const char* sql) {
  if (sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK) complain();
}

void Database::transaction(const std::function<void()>& body) {
  execute("BEGIN IMMEDIATE");
  try {
    body();
    execute("COMMIT");
  } catch (...) {
    sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Database::reset() {
  statements_.clear();
  failure_ = SQLITE_OK;
  sqlite3_db_config(database_.get(), SQLITE_DBCONFIG_RESET_DATABASE, 1, nullptr);
  const int code = sqlite3_exec(database_.get(), "VACUUM", nullptr, nullptr, nullptr);
  sqlite3_db_config(database_.get(), SQLITE_DBCONFIG_RESET_DATABASE, 0, nullptr);
  if (code != SQLITE_OK) complain();
}

}  // namespace optswarm
