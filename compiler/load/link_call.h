// The first steps of loading any link.
#pragma once

#include "compiler/link/preload/link_folder.h"
#include "project/linker_call.h"
#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// As LinkerCall::of, and throws a usage Error for a partial link.
LinkerCall final_link(const std::vector<std::string>& command, const fs::path& directory,
                      const fs::path& compiled);

/// The link's linker, arguments and output. The objects in `compiled`, whose name differs on each
/// run, get paths that do not, and each of `folders` shows them there.
pb::Link describe_link(const LinkerCall& call, const fs::path& directory, const fs::path& compiled,
                       std::initializer_list<const LinkFolder*> folders);

/// Throws a usage Error with the words of `program`, which the user's own command runs.
[[noreturn]] void fail_by_itself(const Completed& done, std::string_view program);

}  // namespace optswarm
