// Links that the launcher has seen, as files that `search --link` reads.
#pragma once

#include <string>
#include <vector>

#include "project/database.h"

namespace optswarm {

/// Writes the link into `folder`, in place of an earlier one of the same output.
void record_link(const fs::path& folder, const std::vector<std::string>& command);

/// The links of a folder, or of one of its files; `source` is the linked file. Throws a usage Error
/// if there is none.
std::vector<DatabaseEntry> recorded_links(const fs::path& path);

}  // namespace optswarm
