// Clang's reading of a source that GCC compiles.
#pragma once

#include <string>
#include <vector>

#include "proto/program.pb.h"
#include "proto/versions.h"
#include "system/files.h"

namespace optswarm::gcc {

/// A unit that only says how it is compiled. `command` is a quiet_command.
pb::GccUnit unit_of(const std::vector<std::string>& command, const std::string& source,
                    const fs::path& directory);

/// Adds its bitcode. Whatever goes wrong is the unit's doubt.
void read_source(pb::GccUnit& unit);

}  // namespace optswarm::gcc
