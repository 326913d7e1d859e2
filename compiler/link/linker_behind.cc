#include "compiler/link/linker_behind.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/link/link_packing.h"
#include "compiler/link/shipping.h"
#include "project/linker_call.h"
#include "system/error.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

}  // namespace

Words linker_behind(Words command, const fs::path& directory, Words environment,
                    WrapperFiles& files) {
  const TempFolder scratch;
  const auto output = std::ranges::find(command, "-o");
  if (command.end() - output < 2) refuse("rustc's link command has no output");
  const std::string own = scratch / fs::path(output[1]).filename();
  const std::string spelled = std::exchange(output[1], own);
  const LinkFolder watching;
  make_folder(watching / "tmp");
  environment.push_back("TMPDIR=" + (watching / "tmp").string());
  const LinkerRun watched =
      watching.run({.argv = command, .directory = directory, .environment = std::move(environment)},
                   preload::Files::kWatch, std::nullopt);
  require_success(watched.done, command[0]);
  const auto processes = llvm::reverse(watched.processes);
  const auto linker = llvm::find_if(processes, [](const Command& one) {
    return !one.argv.empty() && is_linker(one.argv[0]) && is_linker(one.program);
  });
  if (linker == processes.end()) refuse("{} runs no linker that the search knows", command[0]);
  Command alone = *linker;
  const std::string whole = read_output(own);
  fs::remove(own);
  files = keep_wrapper_files(watched, watching, watching / "tmp", directory, alone);
  // The wrapper may have read the output of a first link.
  files.erase(own);
  alone.directory = directory;
  const LinkFolder again;
  provide(files, again);
  if (again.run(alone, preload::Files::kReal, std::nullopt).done.status != 0 ||
      !fs::exists(again.stand_in(own)) || read_output(again.stand_in(own)) != whole) {
    refuse(
        "its linker {} does more than to run {}, which the search cannot follow\n  make that "
        "a step after the build",
        command[0], alone.argv[0]);
  }
  if (alone.argv[0].find('/') == std::string::npos) alone.argv[0] = alone.program;
  std::ranges::replace(alone.argv, own, spelled);
  return alone.argv;
}

}  // namespace optswarm
