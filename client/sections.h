#pragma once

#include <vector>

#include "client/results.h"

namespace optswarm {

/// At most `most` rows with the same sums, the greatest gain first. A script that leaves sections
/// to the linker gets one for each function, and those become one row, such as ".text.* (392)".
std::vector<FunctionGain> grouped_sections(const std::vector<FunctionGain>& sections, size_t most);

}  // namespace optswarm
