// What a search may ask of the linker.
#pragma once

#include <string>
#include <vector>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The linker's flags that keep the program's meaning, and that the link does not yet settle.
std::vector<std::string> link_choices(const pb::Link& link);
/// Whether any link could have this among them, or among the steps of wasm_steps.h.
bool is_link_choice(const std::string& flag);

/// The linker's own word for one of them.
std::string argument_for(const std::string& choice);

}  // namespace optswarm
