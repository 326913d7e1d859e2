// Runs both compilers' machine code against each other. Code that relies on what C leaves undefined
// may work only as GCC compiles it.
#pragma once

#include "compiler/gcc/link_units.h"

namespace optswarm::gcc {

/// The files are linked alike, one from GCC's objects and one from clang's, for Thumb or RISC-V.
/// Has the units stay in which a difference begins, and returns whether there were any.
/// `functions` are those to run, or all if it is empty, and become those that differed.
bool keep_differing_units(std::vector<Unit>& units, const std::string& gccs,
                          const std::string& clangs, std::vector<std::string>& functions);

}  // namespace optswarm::gcc
