// Links whose file does not fit its memory regions.
#pragma once

#include <map>
#include <set>
#include <string>

#include "system/files.h"
#include "system/process.h"

namespace optswarm {

/// The regions that the linker says are too small. `words` become its last complaint of that.
std::set<std::string> overflowed(const Completed& done, std::string& words);
/// Whether there is any.
bool overflows(const Completed& done);

/// lld writes no file that overflows a region, so for its figures the scripts under `folder` get
/// larger ones. Returns what they said before.
std::map<fs::path, std::string> widen(const std::set<std::string>& regions, const fs::path& folder);

}  // namespace optswarm
