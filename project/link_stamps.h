#pragma once

#include <map>
#include <set>

#include "project/linker_call.h"

namespace optswarm {

/// The stamp_of each file that a link has `read`, and of each that would be found in the place of
/// one. Empty if a file is gone, or was written `since` the link began.
std::map<std::string, std::string> link_stamps(const LinkerCall& call, const fs::path& directory,
                                               const std::set<fs::path>& read,
                                               fs::file_time_type since);

}  // namespace optswarm
