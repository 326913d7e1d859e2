// Puts the launcher before each compiler and linker of a build, whatever its files call them.
#pragma once

#include <string>
#include <vector>

#include "system/files.h"

namespace optswarm {

/// Runs the build command with `optswarm cc` and these flags, and returns its exit status.
int run_wrapped(const std::vector<std::string>& command, const std::vector<std::string>& flags);

struct RecordedLink {
  /// Its file in the folder of records.
  fs::path record;
  fs::path output;
};

/// Those that are worth a search: not partial, with code of ours, and for another machine than this
/// one if any is. A firmware build links its own tools too.
std::vector<RecordedLink> links_to_search(const fs::path& folder);

}  // namespace optswarm
