// The memory regions of a linker script, and how much of them a linked file leaves free.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

struct Region {
  std::string name;
  uint64_t origin = 0;
  uint64_t length = 0;
};

/// Those of a script's MEMORY blocks whose bounds are numbers, or sums and products of numbers and
/// of earlier regions' bounds. One that needs a symbol's value is left out.
std::vector<Region> regions_in(std::string_view script);
std::vector<Region> regions_of(const pb::Link& link);

struct Headroom {
  std::string region;
  /// Negative if the file does not fit.
  int64_t bytes = 0;
};

/// What an ELF file leaves free at the end of the region that stores most of it, such as the flash.
/// Nothing for another kind of file, or if no region holds it.
std::optional<Headroom> headroom_of(std::string_view file, const std::vector<Region>& regions);

}  // namespace optswarm
