// Loads a link of objects that GCC compiled through the launcher.
#pragma once

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Whether the command is GCC's, or a linker's with such objects.
bool is_gcc_link(const pb::Source& source);

/// As load_link. The baseline is the file that the command gives by itself.
pb::LoadedProgram load_gcc_link(const pb::Source& source, const pb::Recipe* recipe);

}  // namespace optswarm
