#include "system/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "system/error.h"
#include "system/scratch.h"
#include "system/trouble.h"

namespace optswarm {
namespace {

/// Throws Trouble if `path` is for scratch, unless its name is to blame. Returns the cause.
std::string cause_for(const fs::path& path, int code) {
  constexpr std::array kBadNames{ENAMETOOLONG, ENOTDIR, EISDIR, EEXIST, EINVAL, ELOOP, EILSEQ};
  if (is_scratch(path) && std::ranges::count(kBadNames, code) == 0) throw_disk_trouble(code);
  return errno_text(code);
}

}  // namespace

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

std::string read_file(const fs::path& file, size_t limit) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer for ever.
  const Fd fd(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info{};
  if (!fd || fstat(fd.get(), &info) != 0) refuse("{}: {}", file.string(), errno_text());
  fcntl(fd.get(), F_SETFL, 0);
  std::string content;
  std::array<char, 65536> chunk;  // NOLINT(*-member-init): read() fills it
  while (std::max(content.size(), static_cast<size_t>(info.st_size)) <= limit) {
    const ssize_t got = read(fd.get(), chunk.data(), chunk.size());
    if (got == 0) return content;
    if (got < 0 && errno != EINTR) refuse("{}: {}", file.string(), errno_text());
    if (got > 0) content.append(chunk.data(), static_cast<size_t>(got));
  }
  refuse("{}: it is larger than the limit of {} MiB", file.string(), limit >> 20);
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = write(fd, bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) return false;
    if (put > 0) bytes.remove_prefix(static_cast<size_t>(put));
  }
  return true;
}

void write_scratch(const fs::path& file, std::string_view content) {
  make_folder(file.parent_path());
  const Fd fd(open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755));
  if (!fd || !write_all(fd.get(), content)) {
    const std::string cause = cause_for(file, errno);
    fail("{}: {}", file.string(), cause);
  }
}

void write_program_file(const fs::path& file, std::string_view content) {
  write_file(file, content);
  // Whoever may read it may run it.
  const auto readers = fs::status(file).permissions() & static_cast<fs::perms>(0444);
  fs::permissions(file, static_cast<fs::perms>(static_cast<unsigned>(readers) >> 2),
                  fs::perm_options::add);
}

std::string stamp_of(const fs::path& path) {
  struct stat about{};
  if (stat(path.c_str(), &about) != 0) return "";
  if (S_ISDIR(about.st_mode) && !path.native().ends_with("/.")) return "folder";
  return fmt::format("{} {} {}.{} {}.{}", about.st_ino, about.st_size, about.st_mtim.tv_sec,
                     about.st_mtim.tv_nsec, about.st_ctim.tv_sec, about.st_ctim.tv_nsec);
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  // With the adopted folder went the files that were in it, and making it anew would hide that.
  if (has_adopted_scratch() && !fs::exists(temp_root(), error)) throw_disk_trouble(ENOENT);
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error)
    fail("{}: cannot create the folder: {}", folder.string(), cause_for(folder, error.value()));
}

void write_file(const fs::path& file, std::string_view content, bool secret) {
  std::error_code unused;
  if (fs::is_other(file, unused)) {  // Such as /dev/null, which a rename would replace.
    const Fd device(open(file.c_str(), O_WRONLY | O_CLOEXEC));
    if (device && write_all(device.get(), content)) return;
    fail("{}: cannot write: {}", file.string(), errno_text());
  }
  if (fs::file_size(file, unused) == content.size() && read_file(file, SIZE_MAX) == content) return;
  make_folder(file.parent_path());
  const fs::path draft = file.parent_path() / fmt::format(".optswarm-{}.tmp", gettid());
  const Fd fd(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, secret ? 0600 : 0666));
  if (fd && write_all(fd.get(), content) && fdatasync(fd.get()) == 0 &&
      rename(draft.c_str(), file.c_str()) == 0) {
    return;
  }
  const int code = errno;
  unlink(draft.c_str());
  fail("{}: cannot write: {}", file.string(), cause_for(file, code));
}

Fd lock_folder(const fs::path& folder) {
  make_folder(folder);
  Fd fd(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!fd) fail("{}: {}", folder.string(), errno_text());
  if (flock(fd.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    refuse("{}: another optswarm is using this folder\n  wait for it, or choose another folder",
           folder.string());
  }
  return fd;
}

Fd memory_file() {
  Fd fd(memfd_create("optswarm", MFD_CLOEXEC));
  if (!fd) fail("cannot create a file in memory: {}", errno_text());
  return fd;
}

std::string read_tail(int fd, size_t limit) {
  struct stat info{};
  if (fstat(fd, &info) != 0) return {};
  std::string tail(std::min(limit, static_cast<size_t>(info.st_size)), '\0');
  const ssize_t got =
      pread(fd, tail.data(), tail.size(), info.st_size - static_cast<off_t>(tail.size()));
  tail.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
  return tail;
}

TempFolder::TempFolder() : path_(make_scratch_folder()) {}

TempFolder::~TempFolder() { remove_scratch_folder(path_); }

}  // namespace optswarm
