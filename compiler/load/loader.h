#pragma once

#include <map>
#include <string>
#include <vector>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace llvm {
class Module;
}

namespace optswarm {

/// The most IR instructions that a program may have.
inline constexpr unsigned kMaxInstructions = 2'000'000;

/// Makes a program of C, C++, IR, bitcode or generator://NAME/SEED. Throws a usage Error that names
/// the input and the cause.
pb::LoadedProgram load_program(const pb::Source& source);

/// Each throws a usage Error: for bitcode of a newer LLVM, and for a module past the limit.
void check_producer(std::string_view bitcode, const std::string& advice = "");
void check_size(const llvm::Module& module);

/// Notes the files that a program was made of, by their paths.
void add_stamps(const std::map<std::string, std::string>& stamps, pb::LoadedProgram& loaded);

/// The endings of the files that it takes.
std::vector<std::string> input_extensions();

}  // namespace optswarm
