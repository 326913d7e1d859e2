#include "compiler/speed/profiling.h"

#include "compiler/load/clang.h"
#include "compiler/passes/profile.h"
#include "project/compilers.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

/// What clang would add to a link with counters.
std::vector<std::string> counting_runtime(const llvm::Triple& triple) {
  const std::string name = fmt::format("libclang_rt.profile-{}.a", triple.getArchName().str());
  const fs::path folder(first_line(
      run({.argv = {llvm_tool("clang"), "--target=" + triple.str(), "--print-runtime-dir"}}, 1min)
          .out));
  for (const fs::path& library : {folder / name, folder / "libclang_rt.profile.a"}) {
    if (triple.isOSLinux() && fs::exists(library)) return {"-u__llvm_profile_runtime", library};
  }
  fail("clang has no {} for {}", name, triple.str());
}

}  // namespace

std::string take_profile(Toolchain& tools, const std::string& bitcode,
                         const Environment::Workloads& run) {
  const std::vector<std::string> runtime = counting_runtime(tools.triple);
  Context context;
  const auto module = parse_bitcode(bitcode, context);
  tools.monitor.enter("adding counters");
  {
    PassRunner runner(*tools.machine);
    add_counters(*module, runner);
  }
  // Its speed hardly matters, and the search waits for it.
  CodeGenerator::Flags flags = tools.flags();
  flags.emplace_back("-O1");
  const std::string object = tools.generator.compile(*module, flags);

  const pb::Program& program = tools.environment.program();
  const TempFolder folder;
  std::string executable;
  if (program.has_link()) {
    executable = tools.linker().link(object, {}, /*reports=*/false, runtime).content();
  } else {
    std::vector<std::string> words(program.link_flags().begin(), program.link_flags().end());
    llvm::append_range(words, runtime);
    write_scratch(folder / "program.o", object);
    link_program(folder / "program.o", words, folder / "program",
                 tools.environment.options().directory());
    executable = read_file(folder / "program", SIZE_MAX);
  }
  make_folder(folder / "counts");
  run(executable, {"LLVM_PROFILE_FILE=" + (folder / "counts" / "%m").string()});
  return read_profiles(folder / "counts");
}

}  // namespace optswarm
