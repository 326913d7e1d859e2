#include "system/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <map>
#include <mutex>
#include <random>

#include "system/error.h"
#include "system/trouble.h"

namespace optswarm {
namespace {

constexpr int kOpenFolder = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
/// A command that is being killed may still add files while its folder is removed.
constexpr int kRemovals = 8;

/// What abandon_scratch needs, where a signal handler can read it.
struct Owner {
  /// Set after the names.
  std::atomic<pid_t> pid = 0;
  std::array<char, PATH_MAX> root{};
  std::array<char, 32> prefix{};
  std::atomic<bool> ending = false;
};
constinit Owner owner;  // NOLINT(*-non-const-global-variables)

struct Folders {
  std::mutex mutex;
  std::map<fs::path, Fd> locks;
  bool adopted = false;
};

Folders& folders() {
  // Never destroyed, since a static TempFolder may outlive it.
  static Folders& all = *new Folders;
  return all;
}

/// A lock on a folder does not reach other hosts that share it, so names tell hosts apart.
std::string host_prefix() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return fmt::format("optswarm-{:08x}-",
                     static_cast<uint32_t>(std::hash<std::string_view>()(name.data())));
}

/// Like remove_tree, it does not allocate, so that a signal handler may call it.
template <class Visit>
void for_each_name(int folder, const Visit& visit) {
  alignas(dirent64) std::array<char, 1024> entries{};
  for (ssize_t size = 0; (size = getdents64(folder, entries.data(), entries.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
      at += entry->d_reclen;
      const std::string_view name = static_cast<const char*>(entry->d_name);
      if (name != "." && name != "..") visit(name);
    }
  }
}

/// Follows no symbolic link. Returns whether it is gone.
bool remove_tree(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) return true;
  // A user's command may have left a folder that its owner cannot write.
  if (errno == EISDIR) fchmodat(parent, name, S_IRWXU, 0);
  const Fd folder(openat(parent, name, kOpenFolder));
  for_each_name(folder.get(), [&](std::string_view entry) {
    remove_tree(folder.get(), entry.data());  // NOLINT(*-stringview-data-usage): it ends in a 0
  });
  return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

void remove_surely(int parent, const char* name) {
  for (int tries = 0; tries < kRemovals && !remove_tree(parent, name); ++tries) {
  }
}

std::string make_unique_folder(const std::string& prefix) {
  std::string name = temp_root() / (prefix + "XXXXXX");
  if (mkdtemp(name.data()) == nullptr) throw_disk_trouble(errno);
  return name;
}

}  // namespace

fs::path temp_root() {
  for (const char* name : {"TMPDIR", "TMP", "TEMP", "TEMPDIR"}) {
    const char* value = secure_getenv(name);
    std::error_code unused;
    if (value != nullptr && *value != '\0') return fs::absolute(value, unused);
  }
  return "/tmp";
}

fs::path users_temp_root() {
  return has_adopted_scratch() ? temp_root().parent_path() : temp_root();
}

void adopt_scratch(const fs::path& folder) {
  setenv("TMPDIR", folder.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  folders().adopted = true;
}

bool has_adopted_scratch() { return folders().adopted; }

bool is_scratch(const fs::path& path) {
  return (has_adopted_scratch() && path.native().starts_with(temp_root().native())) ||
         (owner.pid != 0 && path.native().find(owner.prefix.data()) != std::string::npos);
}

fs::path make_scratch_folder() {
  if (has_adopted_scratch()) return make_unique_folder("optswarm-");
  const std::scoped_lock lock(folders().mutex);
  while (owner.ending) pause();
  if (owner.pid != getpid()) {
    sweep_scratch();
    temp_root().native().copy(owner.root.data(), owner.root.size() - 1);
    fmt::format("{}{:08x}", host_prefix(), std::random_device()())
        .copy(owner.prefix.data(), owner.prefix.size() - 1);
    owner.pid = getpid();
  }
  while (true) {
    const std::string name = make_unique_folder(owner.prefix.data());
    Fd folder(open(name.c_str(), kOpenFolder));
    if (const int cause = errno; !folder && cause != ENOENT) {
      rmdir(name.c_str());
      throw_disk_trouble(cause);
    }
    TEMP_FAILURE_RETRY(flock(folder.get(), LOCK_EX));
    // Another process may have swept it before it was locked.
    if (access(name.c_str(), F_OK) == 0)
      return folders().locks.emplace(name, std::move(folder)).first->first;
  }
}

void remove_scratch_folder(const fs::path& folder) {
  remove_surely(AT_FDCWD, folder.c_str());
  const std::scoped_lock lock(folders().mutex);
  folders().locks.erase(folder);
}

void sweep_scratch() {
  const std::string prefix = host_prefix();
  const Fd root(open(temp_root().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for_each_name(root.get(), [&](std::string_view entry) {
    if (!entry.starts_with(prefix)) return;
    const std::string name(entry);
    const Fd folder(openat(root.get(), name.c_str(), kOpenFolder));
    struct stat about{};
    if (folder && fstat(folder.get(), &about) == 0 && about.st_uid == geteuid() &&
        flock(folder.get(), LOCK_EX | LOCK_NB) == 0)
      remove_surely(root.get(), name.c_str());
  });
}

void abandon_scratch() {
  if (owner.pid != getpid()) return;
  owner.ending = true;
  const Fd root(open(owner.root.data(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for_each_name(root.get(), [&](std::string_view entry) {
    if (!entry.starts_with(owner.prefix.data())) return;
    std::array<char, NAME_MAX + 2> name{};
    entry.copy(name.data(), NAME_MAX);
    // Children still run. One that missed only some of its files would blame its program.
    auto moved = name;
    moved[entry.size()] = '~';
    const bool has_moved = renameat(root.get(), name.data(), root.get(), moved.data()) == 0;
    remove_surely(root.get(), has_moved ? moved.data() : name.data());
  });
}

}  // namespace optswarm
