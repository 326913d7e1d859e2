#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/link/preload/protocol.h"
#include "system/process.h"

namespace optswarm {

/// What a linker did. Paths are as it spelled them.
struct LinkerRun {
  Completed done;
  /// Under Files::kReal: what it read, and what it only found. It wrote none of these.
  std::set<std::string> read{};
  std::set<std::string> found{};
  std::set<std::string> written{};

  struct Task {
    std::string module;
    /// The file that the object went to, if the linker keeps it in one.
    std::string file{};
  };
  /// The objects that it got from link-time optimisation.
  std::map<unsigned, Task> tasks{};
  /// Under Files::kWatch: each process that began.
  std::vector<Command> processes{};
};

/// A scratch folder in which linkers run under the libraries of protocol.h.
class LinkFolder {
 public:
  /// The file that stands for `path`, if it exists.
  [[nodiscard]] fs::path stand_in(const std::string& path) const;
  /// A file of the folder itself. A linker sees it under this name.
  fs::path operator/(const fs::path& name) const { return folder_ / name; }
  [[nodiscard]] const fs::path& path() const { return folder_.path(); }

  /// Throws Error if the command cannot be run so, and Trouble if the disk is full.
  [[nodiscard]] LinkerRun run(Command command, preload::Files files,
                              std::optional<preload::Lto> lto) const;

 private:
  TempFolder folder_;
};

}  // namespace optswarm
