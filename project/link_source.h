// A link command, as a Source carries it.
#pragma once

#include <string>
#include <vector>

#include "project/cargo.h"
#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

void set_link(const std::vector<std::string>& command, const fs::path& directory,
              pb::Source& source);
/// With cargo's own binary as the file to beat.
void set_link(const CargoBinary& binary, pb::Source& source);

std::vector<std::string> link_command_of(const pb::Source& source);
/// Never empty.
fs::path link_directory_of(const pb::Source& source);

}  // namespace optswarm
