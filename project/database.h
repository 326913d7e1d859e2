#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "system/files.h"

namespace optswarm {

/// One entry of a compile_commands.json.
struct DatabaseEntry {
  fs::path directory;
  std::string source;
  std::vector<std::string> command;
};

/// Throws a usage Error that names `file`, and the entry at fault, if `text` is no such database.
std::vector<DatabaseEntry> read_database(std::string_view text, const fs::path& file);

}  // namespace optswarm
