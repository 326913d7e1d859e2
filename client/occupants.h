// Says whose the bytes of a linked file are.
#pragma once

#include <vector>

#include "client/results.h"

namespace optswarm {

/// They add up to the file's sections. Of a file that is stripped, or is not little-endian ELF,
/// only the functions that we compiled have names.
std::vector<Occupant> occupants_of(const pb::Program& program, const pb::Build& build,
                                   const BackendInfo& backend);

}  // namespace optswarm
