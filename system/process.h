#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "system/files.h"
#include "system/units.h"

namespace optswarm {

struct Command {
  std::vector<std::string> argv;
  /// Empty for the current folder.
  fs::path directory{};
  /// The child's descriptor i is fds[i]; -1 stands for /dev/null. It inherits no others.
  std::vector<int> fds{-1, 1, 2};
  /// "NAME=value", beside or in place of this process's own.
  std::vector<std::string> environment{};
  /// The file to run, if argv[0] does not name it.
  fs::path program{};
};

/// A child in a process group of its own, out of reach of the terminal's Ctrl-C. The whole group
/// ends with its owner; the child also ends when the thread that started it does.
class Process {
 public:
  /// Throws Error if the program cannot be started.
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  void signal(int number) const;

  /// The wait status, or nothing if it still runs after `timeout`.
  std::optional<int> wait(Millis timeout);
  /// Kills it unless it has ended, and returns the wait status.
  int kill();

 private:
  pid_t pid_ = -1;
  std::optional<int> status_;
};

struct Completed {
  /// A wait status: 0 is success.
  int status = 0;
  bool timed_out = false;
  std::string out;
  std::string err;
  Clock::duration time{};

  /// "exited with status 1", "was killed by SIGSEGV" or "did not end in time".
  [[nodiscard]] std::string ending() const;
};

/// Runs `command` to its end with no input, and collects the last 256 MiB that it prints. A stop
/// signal (see signals.h) ends the command with all its children, and then this process.
Completed run(Command command, Millis timeout);

/// Runs a user's shell command as `run` does, with {} standing for `file`. It runs in `directory`
/// if that exists here, and else beside the file. Nothing in its process group outlives this
/// process, however that ends.
Completed run_shell(const std::string& command, const fs::path& file, const fs::path& directory,
                    Millis timeout, std::vector<std::string> environment = {});

/// `command` with each {} replaced by `file`, as one word.
std::string with_file(const std::string& command, const fs::path& file);

/// "exited with status 1" or "was killed by SIGSEGV".
std::string describe_status(int wait_status);

/// The program that PATH gives for `name`, if any.
std::optional<fs::path> find_program(const std::string& name);

}  // namespace optswarm
