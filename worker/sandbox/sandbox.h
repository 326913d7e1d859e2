#pragma once

#include <optional>
#include <string>

#include "proto/sandbox.pb.h"
#include "system/error.h"
#include "system/process.h"
#include "worker/sandbox/channel.h"
#include "worker/sandbox/trail_page.h"

namespace optswarm {

/// The end of a sandbox, with what it was doing.
struct SandboxDied : std::exception {
  SandboxDied(pb::Crash report, bool from_outside)
      : crash(std::move(report)), outside(from_outside) {}
  [[nodiscard]] const char* what() const noexcept override { return crash.cause().c_str(); }

  pb::Crash crash;
  /// Something else killed or froze it, so its work is not to blame.
  bool outside;
};

/// "gvn on main was killed by SIGSEGV", then what LLVM said.
std::string describe(const pb::Crash& crash);

bool is_hang(const pb::Crash& crash);

/// A child process that runs this same program as `sandbox`, and does tasks. It dies with this
/// object, and with the thread that made it. Its TMPDIR is a folder that goes with this object. Not
/// thread-safe.
class Sandbox {
 public:
  /// Throws Trouble if no process can be started.
  explicit Sandbox(uint64_t memory_limit);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  /// Each stage of the task may take `stage_limit` of CPU time.
  void send(const pb::Task& task, Millis stage_limit);

  /// The next reply, if it comes within `wait`. Call it a few times a second while a task runs: it
  /// also enforces the limits. Throws SandboxDied or Trouble, after which the sandbox is of no more
  /// use.
  std::optional<pb::Reply> receive(Millis wait);

  /// Asks the task to end soon.
  void ask_to_stop() { trail_->stop = true; }

  /// Lets an idle sandbox end by itself. Returns its complaint if sessions or memory leaked.
  std::optional<std::string> close();

  [[nodiscard]] bool has_scratch_files() const;
  /// Whether it has finished a task, whose files may be what fills the disk.
  [[nodiscard]] bool is_used() const { return used_; }

  [[nodiscard]] pid_t pid() const { return process_->pid(); }
  [[nodiscard]] const Channel& channel() const { return *channel_; }

 private:
  void start();
  void enforce_limits();
  [[noreturn]] void report_death(const std::string& cause, bool exhausted, bool outside);

  uint64_t memory_limit_;
  Fd output_ = memory_file();
  Fd capture_ = memory_file();
  Fd trail_file_ = memory_file();
  TrailPage trail_{trail_file_.get()};
  /// Before the process, so that it outlives it.
  std::optional<TempFolder> scratch_;
  std::optional<Channel> channel_;
  std::optional<Process> process_;
  bool used_ = false;
  Millis stage_limit_{};
  TimePoint checked_;
  std::optional<TimePoint> frozen_since_;
  /// The stage seen at the last check, and the CPU time when it was first seen.
  std::optional<uint64_t> stage_;
  Millis stage_began_{};
};

}  // namespace optswarm
