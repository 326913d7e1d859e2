// Links the object of a whole program as the user's own command would, and measures the result.
#pragma once

#include <string>
#include <vector>

#include "proto/search.pb.h"
#include "proto/versions.h"
#include "system/files.h"
#include "system/process.h"

namespace optswarm {

class Linker {
 public:
  /// Unpacks the link's files. `link` must outlive it. Throws Error for a link that could reach
  /// outside its folder.
  explicit Linker(const pb::Link& link);

  /// `choices` are among link_choices. With `reports`, it also writes the map file and the like.
  /// `more` are further arguments, of our own.
  /// Throws Error with the linker's words, unless the file merely overflows a memory region.
  [[nodiscard]] pb::LinkedFile link(const std::string& object,
                                    const std::vector<std::string>& choices, bool reports = false,
                                    const std::vector<std::string>& more = {}) const;

 private:
  const pb::Link& link_;
  TempFolder folder_;
};

/// Runs a linker's `command`, which lacks only its output, and then wasm-opt at that level, if any.
/// `copies` is the folder of its files, if they are ours to change. Without that, a file that
/// overflows a memory region has no content.
pb::LinkedFile run_linker(Command command, const fs::path& output, const std::string& wasm_opt,
                          const fs::path& copies);

/// A search's flags for the linker start with this.
inline constexpr std::string_view kForLinker = "-Wl,";

/// The linker's flags that keep the program's meaning, and that the link does not yet settle.
std::vector<std::string> link_choices(const pb::Link& link);

/// From a packed link's working folder to the root of its files, such as "../../".
std::string way_to_root(const std::string& directory);

/// Makes `file` what ships, notes its sections, and returns its score. The command runs in
/// `directory`.
int64_t ship(pb::LinkedFile& file, const pb::Shipping& shipping, const std::string& directory);

}  // namespace optswarm
