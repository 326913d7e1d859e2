#pragma once

#include <string>
#include <vector>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The most IR instructions that a program may have.
inline constexpr unsigned kMaxInstructions = 2'000'000;

/// Makes a program of C, C++, IR, bitcode or generator://NAME/SEED. Throws a usage Error that names
/// the input and the cause.
pb::LoadedProgram load_program(const pb::Source& source);

/// The endings of the files that it takes.
std::vector<std::string> input_extensions();

}  // namespace optswarm
