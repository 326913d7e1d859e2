#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "system/files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace optswarm {

/// A connection to SQLite. Every failure is an Error that names the file. Not thread-safe.
class Database {
 public:
  /// A value that is no text.
  struct Bytes {
    std::string_view view;
  };

  /// One run of a statement. The same `sql` may not be run twice at once.
  class Statement {
   public:
    /// `sql` is a literal, and strings must outlive the statement.
    template <class... Values>
    Statement(Database& database, const char* sql, const Values&... values)
        : database_(database), statement_(database.prepared(sql)) {
      [[maybe_unused]] int index = 0;
      (bind(++index, values), ...);
    }
    Statement(const Statement&) = delete;
    Statement& operator=(const Statement&) = delete;
    ~Statement();

    /// Runs to the next row, and says whether there is one.
    bool step();
    /// Runs to the next row, and gives its first column; 0 if there is none.
    int64_t number() { return step() ? number_at(0) : 0; }
    [[nodiscard]] int64_t number_at(int column) const;
    [[nodiscard]] std::string bytes_at(int column) const;

   private:
    void bind(int index, const std::string& text);
    void bind(int index, Bytes blob);
    void bind(int index, int64_t number);

    Database& database_;
    sqlite3_stmt* statement_;
  };

  /// Creates the file if need be; ":memory:" is none. It waits `patience_ms` for another's lock.
  Database(fs::path file, int patience_ms);

  void execute(const char* sql);
  /// All of `body`'s changes, or none.
  void transaction(const std::function<void()>& body);

  /// Why the last call that failed did so. kRefused is for a statement that does not fit the file.
  enum class Failure : uint8_t { kOther, kDamaged, kLocked, kRefused };
  [[nodiscard]] Failure failure() const;
  /// Empties the file, however damaged it is, and even while other processes have it open.
  void reset();

  [[nodiscard]] const fs::path& file() const { return file_; }

 private:
  struct Close {
    void operator()(sqlite3* database) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  sqlite3_stmt* prepared(const char* sql);
  [[noreturn]] void complain();

  fs::path file_;
  std::unique_ptr<sqlite3, Close> database_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
  int failure_ = 0;
};

}  // namespace optswarm
