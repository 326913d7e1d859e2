// Makes one entry of .eh_frame serve several functions that follow each other. An entry's head and
// its line in .eh_frame_hdr take 25 bytes, which is twice what its rules do.
//
//   entry for f: RULES OF F          entry for f and g: RULES OF F; advance to g;
//   entry for g: RULES OF G    ->                       undo those; RULES OF G
//
// An unwinder finds the same rules at every instruction, after reading those of the functions
// before. Only a function without exception handlers can do without an entry of its own.
#pragma once

#include <string>

namespace optswarm {

/// Joins those of the functions in the section of machine/joining.h. Any other object stays as it
/// is.
std::string with_joined_entries(std::string object);

}  // namespace optswarm
