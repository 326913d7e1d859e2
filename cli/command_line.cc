#include "cli/command_line.h"

#include <google/protobuf/stubs/logging.h>

#include <iostream>

#include "system/error.h"
#include "system/signals.h"
#include "system/trouble.h"
#include "telemetry/log.h"
#include "worker/host/host.h"

namespace optswarm {

int run_command_line(int argc, char** argv, const BackendInfo& backend,
                     const std::vector<SubcommandInfo>& more) {
  handle_stop_signals();
  serve_as_init();
  // Each failure to parse is reported where it has a meaning.
  google::protobuf::SetLogHandler(nullptr);
  const std::vector<std::string> words(argv + 1, argv + argc);
  try {
    if (words == std::vector<std::string>{"sandbox"}) return sandbox_main(backend);
    std::vector commands{search_command(), actions_command()};
    for (const auto& group : {more,
                              {coordinator_command(), worker_command(), keygen_command(),
                               serve_command(), memory_command()},
                              job_commands()}) {
      commands.insert(commands.end(), group.begin(), group.end());
    }
    commands.push_back(manual_command(commands));
    const int status = dispatch(words, backend, commands);
    if (!std::cout.flush()) fail("cannot write to standard output: {}", errno_text());
    return status;
  } catch (const Error& error) {
    log::error("{}", error.what());
    return static_cast<int>(error.status());
  } catch (const Trouble& trouble) {
    log::error("{}\n  mend that, or set TMPDIR to another folder", trouble.what());
    return static_cast<int>(Exit::kFailed);
  } catch (const std::exception& error) {
    log::error("{}", error.what());
    return static_cast<int>(Exit::kFailed);
  }
}

}  // namespace optswarm
