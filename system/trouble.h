// Failures that are the machine's, and say nothing about the program at hand.
//
// TempFolder throws Trouble, and so do the functions of files.h for a path inside one. In a process
// that has adopted a scratch folder, such as a sandbox, `run` applies suspect_command to every
// command.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace optswarm {

struct Completed;

/// This machine cannot do the work, for instance because its disk is full; another one may. It is
/// no Error, so that nothing takes it for a candidate that does not build. Its message is one line.
class Trouble : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What is free on the disk of TMPDIR.
struct Room {
  uint64_t bytes = 0;
  uint64_t files = 0;
  /// Why no work can be done there: it is full, read-only or missing. Empty if some can.
  std::string trouble{};
};

/// It writes nothing, and so does not see a quota.
Room scratch_room();

/// For a scratch file that could not be written, with the errno value.
[[noreturn]] void throw_disk_trouble(int code);

/// Throws Trouble if `complaint` has the system's words for a full disk.
void believe_full_disk(std::string_view complaint);

/// For a tool that failed while it wrote scratch files, and printed `complaint`. Throws Trouble if
/// that names a full disk, or if the disk is so nearly full that it may be the cause.
void suspect_disk(std::string_view complaint);

/// The same for any command that has ended. It also knows SIGBUS, which a full disk sends to a tool
/// that maps its output, and a script that goes on after a write has failed.
void suspect_command(const Completed& done);

}  // namespace optswarm
