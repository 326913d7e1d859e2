// A linker's map file: that of lld, wasm-ld, GNU ld or gold.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace optswarm::audit {

struct MapSymbol {
  std::string name;
  uint64_t address = 0;
};

/// A section of an input, where the linker has put it.
struct MapRow {
  /// Empty for what the linker made itself, such as merged strings.
  std::string file;
  std::string section;
  std::string output;
  /// The output section, and what the script last assigned in it before this row. A script that
  /// marks a range, say to copy it to RAM, so makes it a place of its own.
  std::string place;
  uint64_t address = 0;
  uint64_t size = 0;
  std::vector<MapSymbol> symbols{};
  /// The script's rule that took it, such as "*(.text*)". Only GNU ld says that.
  std::string rule{};
};

/// In the map's order.
std::vector<MapRow> read_map(std::string_view text);

}  // namespace optswarm::audit
