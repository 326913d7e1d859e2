#pragma once

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Makes one program of all the bitcode that Source.link_command links, with what the linker has
/// found to be visible. The link's other files are packed with it, so that any worker can link.
/// Throws a usage Error.
pb::LoadedProgram load_link(const pb::Source& source);

}  // namespace optswarm
