#include "system/trouble.h"

#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "system/error.h"
#include "system/process.h"
#include "system/scratch.h"
#include "system/text.h"

namespace optswarm {
namespace {

/// Less than this is a full disk: even the smallest link against libc needs more.
constexpr uint64_t kLeastBytes = uint64_t{2} << 20;
constexpr uint64_t kLeastFiles = 16;
/// A tool that fails removes what it wrote, so a disk that was full has some room again.
constexpr uint64_t kTightBytes = uint64_t{16} << 20;
constexpr uint64_t kTightFiles = 64;
/// More than the largest output of a link.
constexpr uint64_t kMappedBytes = uint64_t{256} << 20;
constexpr size_t kShownComplaint = 300;

std::string cannot_write(std::string_view cause) {
  return valid_utf8(
      fmt::format("cannot write scratch files in {}: {}", users_temp_root().string(), cause));
}

Room room_in(const fs::path& folder) {
  struct statvfs disk{};
  if (statvfs(folder.c_str(), &disk) != 0 || access((folder / ".").c_str(), W_OK) != 0)
    return {.trouble = cannot_write(errno_text())};
  // Some file systems set no limit, and report 0 of 0.
  const uint64_t blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
  Room room{.bytes = disk.f_blocks == 0 ? UINT64_MAX : blocks * disk.f_frsize,
            .files = disk.f_files == 0 ? UINT64_MAX : disk.f_favail};
  if (room.files < kLeastFiles) room.trouble = cannot_write(errno_text(ENOSPC) + " (no inodes)");
  if (room.bytes < kLeastBytes) room.trouble = cannot_write(errno_text(ENOSPC));
  return room;
}

/// The end of the line that names a full disk; empty if there is none.
std::string line_of_full_disk(std::string_view complaint) {
  for (const int code : {ENOSPC, EDQUOT}) {
    const std::string words = errno_text(code);
    const size_t at = complaint.find(words);
    if (at == std::string_view::npos) continue;
    const size_t begin =
        std::max(complaint.rfind('\n', at) + 1, at - std::min(at, kShownComplaint));
    return valid_utf8(complaint.substr(begin, at + words.size() - begin));
  }
  return "";
}

void require_room(uint64_t bytes, std::string_view complaint) {
  const Room room = scratch_room();
  std::string trouble = room.trouble;
  if (trouble.empty() && (room.bytes < bytes || room.files < kTightFiles)) {
    trouble = cannot_write(fmt::format("{} (only {} MiB and {} inodes are free)",
                                       errno_text(ENOSPC), room.bytes >> 20, room.files));
  }
  if (trouble.empty()) return;
  const std::string said = valid_utf8(first_line(trim(complaint).substr(0, kShownComplaint)));
  throw Trouble(said.empty() ? trouble : fmt::format("{}; a command said: {}", trouble, said));
}

}  // namespace

Room scratch_room() {
  Room room = room_in(users_temp_root());
  if (room.trouble.empty() && access(temp_root().c_str(), F_OK) != 0)
    room.trouble = cannot_write(temp_root().filename().string() + " is gone");
  return room;
}

void throw_disk_trouble(int code) {
  // A folder may be missing because there was no room for it.
  const std::string trouble = scratch_room().trouble;
  throw Trouble(trouble.empty() ? cannot_write(errno_text(code)) : trouble);
}

void believe_full_disk(std::string_view complaint) {
  const std::string line = line_of_full_disk(complaint);
  if (line.empty()) return;
  // A user's command may have written to another disk.
  throw Trouble(valid_utf8(fmt::format("a disk is full, with scratch files in {}: {}",
                                       users_temp_root().string(), line)));
}

void suspect_disk(std::string_view complaint) {
  believe_full_disk(complaint);
  require_room(kTightBytes, complaint);
}

void suspect_command(const Completed& done) {
  if (done.status == 0) {
    if (const std::string line = line_of_full_disk(done.err); !line.empty())
      require_room(kTightBytes, line);
    return;
  }
  believe_full_disk(done.out);
  suspect_disk(done.err);
  // A shell adds 128 to the number of the signal that ended its command.
  const int signal =
      WIFSIGNALED(done.status) ? WTERMSIG(done.status) : WEXITSTATUS(done.status) - 128;
  if (signal == SIGBUS) require_room(kMappedBytes, "Bus error");
}

}  // namespace optswarm
