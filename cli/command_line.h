#pragma once

#include <vector>

#include "cli/flags.h"

namespace optswarm {

/// The whole of a program's main: search, serve and the cluster's commands for `backend`, and
/// `more`. The program must call it first of all, because sandboxes are the same program.
int run_command_line(int argc, char** argv, const BackendInfo& backend,
                     const std::vector<SubcommandInfo>& more = {});

// Commands for any backend.
SubcommandInfo search_command();
SubcommandInfo actions_command();
SubcommandInfo coordinator_command();
SubcommandInfo worker_command();
SubcommandInfo keygen_command();
SubcommandInfo serve_command();
SubcommandInfo memory_command();
std::vector<SubcommandInfo> job_commands();
/// It describes `commands`, which must outlive it.
SubcommandInfo manual_command(const std::vector<SubcommandInfo>& commands);

// Commands for LLVM.
SubcommandInfo apply_command();
SubcommandInfo validate_command();
SubcommandInfo compare_command();
SubcommandInfo stack_command();
SubcommandInfo locate_command();
SubcommandInfo cc_command();
SubcommandInfo build_command();
SubcommandInfo status_command();
SubcommandInfo demo_command();

}  // namespace optswarm
