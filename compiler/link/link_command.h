// How to call the user's linker, and what it calls our objects.
#pragma once

#include <string>
#include <vector>

#include "compiler/link/preload/link_folder.h"
#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// What the linker calls a result's object in a link of GCC's objects.
inline constexpr const char* kOwnObject = "optswarm.o";

bool is_lld(const pb::Link& link);
bool is_by_rustc(const pb::Link& link);
/// Whether the linker itself compiles the link's bitcode.
bool runs_lto(const pb::Link& link);
/// Whether protocol 2 stored it.
bool is_taken_apart(const pb::Link& link);

/// The linker, with the link's arguments and output. Throws Error for a link that could run other
/// code.
Command linker_command(const pb::Link& link);

/// LLVM's plug-in for GNU linkers.
std::string gold_plugin();

/// What a script or a map calls one of Link.objects; empty if the run did not have it.
std::string name_in_link(const pb::Link& link, const pb::CompiledObject& object,
                         const LinkerRun& run);

/// The arguments that ask for the audit's map; and that map, as LinkedFile has it.
std::vector<std::string> map_arguments(const LinkFolder& folder);
std::string map_of(const pb::Link& link, const LinkFolder& folder, const LinkerRun& run);
std::string with_compiled_names(std::string map, const pb::Link& link, const LinkerRun& run);

}  // namespace optswarm
