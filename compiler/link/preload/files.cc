// Stands between a linker and the C library's functions on paths: see protocol.h. It has those that
// lld, GNU ld and gold import, and needs nothing but the C library, so any process can load it.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>

#include "compiler/link/preload/protocol.h"

namespace optswarm::preload {
namespace {

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

bool starts_with(const char* text, const char* start) {
  return strncmp(text, start, strlen(start)) == 0;
}

Files mode() {
  const char* value = getenv(kFiles);
  return value != nullptr ? static_cast<Files>(*value) : Files::kWatch;
}

/// Gives a file a second name in the scratch folder, since a wrapper may remove the first.
void keep(const char* path) {
  const char* folder = getenv(kFolder);
  if (folder == nullptr || (path[0] == '/' && !starts_with(path, folder))) return;
  const int before = errno;
  std::array<char, PATH_MAX> name{};
  snprintf(name.data(), name.size(), "%s/files/%s", folder, name_for(path).data());
  unlinkat(AT_FDCWD, name.data(), 0);
  if (linkat(AT_FDCWD, path, AT_FDCWD, name.data(), AT_SYMLINK_FOLLOW) == 0)
    note(Event::kRead, path);
  errno = before;
}

/// A path as the linker spelled it, and the one that is used in its place.
class Path {
 public:
  Path(const char* spelled, Event use) : spelled_(spelled), used_(spelled), use_(use) {
    const char* folder = getenv(kFolder);
    is_own_ = spelled == nullptr || mode() == Files::kWatch || starts_with(spelled, folder) ||
              strcmp(spelled, "/dev/null") == 0 || strcmp(spelled, "/dev/stdout") == 0 ||
              strcmp(spelled, "/dev/stderr") == 0 || strcmp(spelled, "/dev/urandom") == 0 ||
              (use != Event::kWritten &&
               (starts_with(spelled, "/proc/") || starts_with(spelled, "/sys/")));
    if (is_own_) return;
    snprintf(stand_in_.data(), stand_in_.size(), "%s/files/%s", folder, name_for(spelled).data());
    if (use == Event::kWritten || mode() == Files::kPacked ||
        faccessat(AT_FDCWD, stand_in_.data(), F_OK, 0) == 0)
      used_ = stand_in_.data();
  }

  [[nodiscard]] const char* used() const { return used_; }

  void succeeded() const {
    if (mode() == Files::kWatch && use_ == Event::kRead) keep(spelled_);
    if (!is_own_ && (use_ == Event::kWritten || mode() == Files::kReal)) note(use_, spelled_);
  }

 private:
  const char* spelled_;
  const char* used_;
  Event use_;
  bool is_own_;
  std::array<char, PATH_MAX> stand_in_{};
};

bool is_success(int result) { return result >= 0; }
bool is_success(const void* result) { return result != nullptr; }

template <class Result, class... Rest>
Result forward(const char* name, Event use, const char* spelled, Rest... rest) {
  const Path path(spelled, use);
  const Result result = real<Result(const char*, Rest...)>(name)(path.used(), rest...);
  if (is_success(result)) path.succeeded();
  return result;
}

Event use_of(int flags) { return (flags & O_ACCMODE) == O_RDONLY ? Event::kRead : Event::kWritten; }
Event use_of(const char* how) {
  return strpbrk(how, "wa+") == nullptr ? Event::kRead : Event::kWritten;
}

/// The C library hands a library's constructors the program's arguments.
__attribute__((constructor)) void announce(int count, char** arguments) {
  std::array<char, PATH_MAX> folder{};
  note(Event::kProcess, getcwd(folder.data(), folder.size()) != nullptr ? folder.data() : "");
  if (mode() != Files::kWatch) return;
  std::array<char, PATH_MAX> program{};
  std::ignore = readlink("/proc/self/exe", program.data(), program.size() - 1);
  note(Event::kArgument, program.data());
  for (int i = 0; i < count; ++i) note(Event::kArgument, arguments[i]);
}

}  // namespace

void note(Event event, const char* text) {
  const char* folder = getenv(kFolder);
  if (folder == nullptr) return;
  const int before = errno;
  std::array<char, PATH_MAX> name{};
  snprintf(name.data(), name.size(), "%s/log", folder);
  const int log = openat(AT_FDCWD, name.data(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  // One call, so that the entries of two threads do not mix.
  const std::array<iovec, 2> parts{{{&event, 1}, {const_cast<char*>(text), strlen(text) + 1}}};
  if (writev(log, parts.data(), parts.size()) != static_cast<ssize_t>(parts[1].iov_len + 1)) {
    // A write that was cut short sets no errno.
    errno = log < 0 ? errno : ENOSPC;
    perror(name.data());
    _exit(1);
  }
  close(log);
  errno = before;
}

// Each has the C library's name only as its symbol, so that its declaration there does not matter.
#define STAND_IN(Result, name, use, parameters, ...)                                  \
  __attribute__((visibility("default"))) Result own_##name parameters __asm__(#name); \
  Result own_##name parameters { return forward<Result>(#name, use, __VA_ARGS__); }

STAND_IN(int, open, use_of(flags), (const char* path, int flags, int bits), path, flags, bits)
STAND_IN(int, open64, use_of(flags), (const char* path, int flags, int bits), path, flags, bits)
STAND_IN(void*, fopen, use_of(how), (const char* path, const char* how), path, how)
STAND_IN(void*, fopen64, use_of(how), (const char* path, const char* how), path, how)
STAND_IN(void*, opendir, Event::kFound, (const char* path), path)
STAND_IN(int, access, Event::kFound, (const char* path, int how), path, how)
STAND_IN(int, stat, Event::kFound, (const char* path, void* about), path, about)
STAND_IN(int, stat64, Event::kFound, (const char* path, void* about), path, about)
STAND_IN(int, lstat, Event::kFound, (const char* path, void* about), path, about)
STAND_IN(int, lstat64, Event::kFound, (const char* path, void* about), path, about)
STAND_IN(int, mkdir, Event::kWritten, (const char* path, int bits), path, bits)
STAND_IN(int, chmod, Event::kWritten, (const char* path, int bits), path, bits)
STAND_IN(int, unlink, Event::kWritten, (const char* path), path)
STAND_IN(int, remove, Event::kWritten, (const char* path), path)

__attribute__((visibility("default"))) int own_rename(const char* from,
                                                      const char* to) __asm__("rename");
int own_rename(const char* from, const char* to) {
  const Path target(to, Event::kWritten);
  const int result = forward<int>("rename", Event::kWritten, from, target.used());
  if (is_success(result)) target.succeeded();
  return result;
}

}  // namespace optswarm::preload
