// With -O2, lld lets a string share the end of another. That saves bytes of the program, but some
// readers refuse names in .debug_str that do so. The code has to be the same with -g as without, so
// the names are kept from being merged, and -O2 stays.
#pragma once

#include <string>
#include <string_view>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// An input as the link's linker gets it. lld will not merge the .debug_str of an object, or of an
/// archive's member, if DWARF 5's table points into it. Anything else comes back as it is.
std::string for_linker(const pb::Link& link, std::string_view input);

}  // namespace optswarm
