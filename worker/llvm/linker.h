// Runs the user's own link on any machine, with another object in the place of what link-time
// optimisation would compile. worker/preload/protocol.h says how.
#pragma once

#include <string>
#include <vector>

#include "proto/program.pb.h"
#include "proto/versions.h"
#include "worker/preload/link_folder.h"

namespace optswarm {

/// Its links throw Error with the linker's words, unless the file merely overflows a memory region.
class Linker {
 public:
  /// Unpacks the link's files. `link` must outlive it.
  explicit Linker(const pb::Link& link);

  /// `choices` are among link_choices, and `more` are further arguments of our own. With `reports`,
  /// the file has the by-products that the user asks for, and otherwise a map for the audit.
  [[nodiscard]] pb::LinkedFile link(const std::string& object,
                                    const std::vector<std::string>& choices, bool reports = false,
                                    const std::vector<std::string>& more = {}) const;
  /// With the objects that the stock link compiled.
  [[nodiscard]] pb::LinkedFile link_stock() const;
  /// The map of that link, with more objects before all others.
  [[nodiscard]] std::string map_with(const std::vector<pb::WrittenFile>& more) const;

  /// What `link` gives the linker for each of Link.objects.
  [[nodiscard]] std::vector<std::string_view> objects_with(std::string_view object) const;

 private:
  enum class Purpose : uint8_t { kAudit, kInstall, kProbe };

  void supply(const std::vector<std::string_view>& objects) const;
  [[nodiscard]] LinkerRun attempt(const Command& command) const;
  [[nodiscard]] pb::LinkedFile run(Command command, Purpose purpose) const;

  const pb::Link& link_;
  LinkFolder folder_;
};

/// The linker, with the link's arguments and output. Throws Error for a link that could run other
/// code.
Command linker_command(const pb::Link& link);

/// LLVM's plug-in for GNU linkers.
std::string gold_plugin();

/// Whether the linker failed because a memory region is too small.
bool overflows(const Completed& done);

/// What a script or a map calls one of Link.objects; empty if the run did not have it.
std::string name_in_link(const pb::Link& link, const pb::CompiledObject& object,
                         const LinkerRun& run);

/// The arguments that ask for the audit's map; and that map, as LinkedFile has it.
std::vector<std::string> map_arguments(const LinkFolder& folder);
std::string map_of(const pb::Link& link, const LinkFolder& folder, const LinkerRun& run);

/// A search's flags for the linker start with this.
inline constexpr std::string_view kForLinker = "-Wl,";

/// The linker's flags that keep the program's meaning, and that the link does not yet settle.
std::vector<std::string> link_choices(const pb::Link& link);
/// Whether any link could have this among them.
bool is_link_choice(const std::string& flag);

}  // namespace optswarm
