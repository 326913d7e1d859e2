// What depends on where a unit comes in GCC's link. One object takes the place of all that are
// searched, so a unit that needs its own place has to stay.
#pragma once

#include "compiler/gcc/link_units.h"

namespace optswarm::gcc {

/// Has the units stay whose sections the script picks by their file's name.
void keep_picked_units(std::vector<Unit>& units, const pb::LinkedFile& stock);

/// Has the units stay whose entries of a table would pass those of another input.
void keep_tables_in_order(std::vector<Unit>& units, const pb::Link& link,
                          const pb::LinkedFile& stock);

/// Throws a usage Error if a unit has a table of functions' addresses as plain numbers. A build
/// takes those from a first link, so nothing may move in the second.
void refuse_fixed_addresses(const std::vector<Unit>& units, const pb::LinkedFile& stock);

}  // namespace optswarm::gcc
