#include "compiler/load/generators.h"

#include <algorithm>

#include "compiler/load/clang.h"
#include "system/error.h"
#include "system/process.h"
#include "system/text.h"

namespace optswarm {

std::string generate(pb::Source& source) {
  const std::vector<std::string> parts = split(source.path().substr(kGeneratorScheme.size()), '/');
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (parts.size() != 2 || parts[1].size() > 10 || !std::ranges::all_of(parts[1], is_digit) ||
      (parts[0] != "csmith" && parts[0] != "llvm-stress")) {
    refuse(
        "generators are generator://csmith/SEED and generator://llvm-stress/SEED, with a number as "
        "SEED");
  }
  // Csmith leaves a file where it runs.
  const TempFolder folder;
  Command command{.argv = {llvm_tool("llvm-stress"), "-size=200", "-seed=" + parts[1]},
                  .directory = folder.path()};
  source.set_path(parts[0] + "-" + parts[1] + (parts[0] == "csmith" ? ".c" : ".ll"));
  if (parts[0] == "csmith") {
    const auto csmith = find_program("csmith");
    if (!csmith) refuse("csmith is not installed; Debian's packages are csmith and libcsmith-dev");
    command.argv = {*csmith, "--seed", parts[1], "--max-funcs", "4"};
    source.add_flags(
        "-I" + (fs::canonical(*csmith).parent_path().parent_path() / "include/csmith").string());
  }
  const Completed done = run(command, 1min);
  if (done.status != 0) refuse("{} {}: {}", parts[0], done.ending(), first_line(done.err));
  return done.out;
}

}  // namespace optswarm
