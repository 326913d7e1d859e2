// Runs the user's own link on any machine, with another object in the place of what link-time
// optimisation would compile. compiler/link/preload/protocol.h says how.
#pragma once

#include <string>
#include <vector>

#include "compiler/link/preload/link_folder.h"
#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Its links throw Error with the linker's words, unless the file merely overflows a memory region.
class Linker {
 public:
  /// Unpacks the link's files. `link` must outlive it.
  explicit Linker(const pb::Link& link);

  /// `choices` are among link_choices, and `more` are further arguments of our own. With `reports`,
  /// the file has the by-products that the user asks for, and otherwise a map for the audit.
  [[nodiscard]] pb::LinkedFile link(const std::string& compiled,
                                    const std::vector<std::string>& choices, bool reports = false,
                                    const std::vector<std::string>& more = {}) const;
  /// With the objects that the stock link compiled.
  [[nodiscard]] pb::LinkedFile link_stock() const;
  /// For a link of GCC's objects: its file with a table of symbols, and with `objects` in the place
  /// of Link.objects unless there are none.
  [[nodiscard]] std::string with_symbols(const std::vector<std::string>& objects) const;
  /// The map of the stock link, with more objects before all others.
  [[nodiscard]] std::string map_with(const std::vector<pb::WrittenFile>& more) const;

  /// What `link` gives the linker for each of Link.objects.
  [[nodiscard]] std::vector<std::string_view> objects_with(std::string_view object) const;

 private:
  enum class Purpose : uint8_t { kAudit, kInstall, kProbe };

  void supply(const std::vector<std::string_view>& objects) const;
  /// In a link of GCC's objects, has the linker see blank ones for Link.objects, or else those.
  void blank_units(bool blank) const;
  /// Then puts `objects` in their place.
  void replace_units(const std::vector<std::string>& objects, Command& command) const;
  [[nodiscard]] LinkerRun attempt(const Command& command) const;
  [[nodiscard]] pb::LinkedFile run(Command command, Purpose purpose) const;

  const pb::Link& link_;
  LinkFolder folder_;
};

}  // namespace optswarm
