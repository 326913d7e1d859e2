// The report's picture of where the bytes of a linked file are.
#pragma once

#include <string>
#include <vector>

#include "client/results.h"

namespace optswarm {

/// HTML: a box for each library, with one for each of its files, with one for each function, whose
/// areas are their bytes; and the largest files as a table. Its length does not grow with the
/// program's. Empty without occupants.
std::string treemap_html(const std::vector<Occupant>& occupants);

}  // namespace optswarm
