#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace optswarm {

namespace fs = std::filesystem;

/// Owns a file descriptor.
class Fd {
 public:
  explicit Fd(int fd = -1) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

/// Throws a usage Error that names `file` if it cannot be read or has more than `limit` bytes.
std::string read_file(const fs::path& file, size_t limit);

/// Writes beside `file`, syncs and renames, so that it is never seen half written. A file that
/// already has this content is left untouched. Creates missing folders.
void write_file(const fs::path& file, std::string_view content, bool secret = false);

/// Writes a scratch file, without waiting for the disk. Creates missing folders.
void write_scratch(const fs::path& file, std::string_view content);

/// As write_file, for a file that can be run.
void write_program_file(const fs::path& file, std::string_view content);

/// Differs once a file has changed, come or gone. A folder's entries count if its path ends in
/// "/.".
std::string stamp_of(const fs::path& path);

void make_folder(const fs::path& folder);

/// Locks `folder` until the descriptor closes. Throws a usage Error if another process has it.
[[nodiscard]] Fd lock_folder(const fs::path& folder);

/// A nameless file in memory, which a child process can share.
Fd memory_file();
/// The last `limit` bytes of an open file.
std::string read_tail(int fd, size_t limit);
/// False, with errno set, if not all could be written.
bool write_all(int fd, std::string_view bytes);

/// A new folder that goes away with its owner.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  [[nodiscard]] const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

}  // namespace optswarm
