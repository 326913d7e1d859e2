#include "compiler/load/clang.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/choices/targets.h"
#include "search/objective.h"
#include "system/error.h"
#include "system/lru_cache.h"
#include "system/process.h"
#include "system/text.h"

namespace optswarm {
namespace {

constexpr Millis kCompileTimeout = 10min;
constexpr size_t kMaxComplaint = 4000;
constexpr size_t kAnswers = 64;

std::vector<std::string> target_flags(const pb::Source& source) {
  if (source.target().empty() && source.cpu().empty()) return {};
  const llvm::Triple triple = checked_triple(source.target(), source.cpu());
  const TargetProfile& profile = profile_for(triple);
  std::vector<std::string> flags(profile.compiler_flags.begin(), profile.compiler_flags.end());
  flags.push_back("--target=" + triple.str());
  const std::string cpu = source.cpu().empty() ? std::string(profile.default_cpu) : source.cpu();
  if (!cpu.empty())
    flags.push_back((triple.isX86() || triple.isNVPTX() ? "-march=" : "-mcpu=") + cpu);
  return flags;
}

}  // namespace

Clang::Clang(const pb::Source& source, std::string language)
    : source_(source), language_(std::move(language)), flags_(target_flags(source)) {
  flags_.insert(flags_.end(), source.flags().begin(), source.flags().end());
  // After the user's, so that they hold. Warnings are for the user's own build to report.
  flags_.insert(flags_.end(), {objective_of(source).level, "-fno-lto", "-w", "-Qunused-arguments",
                               "-fno-color-diagnostics", "-fno-crash-diagnostics"});
  if (!language_.empty()) flags_.insert(flags_.end(), {"-x", language_});
}

std::vector<std::string> Clang::command(const std::vector<std::string>& extra,
                                        const std::string& file) const {
  std::vector<std::string> argv{llvm_tool("clang")};
  llvm::append_range(argv, flags_);
  llvm::append_range(argv, extra);
  argv.insert(argv.end(), {"-o", "-", file.starts_with('-') ? "./" + file : file});
  return argv;
}

std::string Clang::compile(const std::vector<std::string>& extra, const std::string& file) const {
  if (source_.in_process() && file == source_.path()) {
    if (auto output = compile_in_process(command(extra, file), source_.directory(), stamps_))
      return std::move(*output);
  }
  knows_files_ &= file != source_.path();
  return call(extra, file).out;
}

Completed Clang::ask(const std::vector<std::string>& extra) const {
  if (!source_.in_process()) return call(extra, "/dev/null");
  static LruCache<std::string, Completed> answers(kAnswers);
  const std::string key =
      fmt::format("{}\n{}", source_.directory(), llvm::join(command(extra, ""), "\n"));
  const Completed* known = answers.find(key);
  return known != nullptr ? *known : answers.put(key, call(extra, "/dev/null"));
}

Completed Clang::call(const std::vector<std::string>& extra, const std::string& file) const {
  Completed done =
      run({.argv = command(extra, file), .directory = source_.directory()}, kCompileTimeout);
  if (done.status != 0) {
    refuse("it does not compile: clang {}\n{}", done.ending(),
           trim(done.err).substr(0, kMaxComplaint));
  }
  return done;
}

std::string Clang::front_end() const {
  return compile(
      {"-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-Xclang", "-emit-llvm-uselists"},
      source_.path());
}

std::string Clang::optimised_bitcode() const {
  return compile({"-c", "-emit-llvm", "-Xclang", "-emit-llvm-uselists"}, source_.path());
}

std::string Clang::object(bool as_text) const {
  return compile({as_text ? "-S" : "-c"}, source_.path());
}

std::string Clang::pipeline() const {
  return first_line(ask({"-S", "-mllvm", "-print-pipeline-passes"}).out);
}

std::string Clang::object_of(const std::string& bitcode) const {
  const TempFolder folder;
  write_file(folder / "input.bc", bitcode);
  return compile({"-c", "-Xclang", "-disable-llvm-passes", "-x", "ir"}, folder / "input.bc");
}

std::vector<ClangOption> Clang::options() const {
  for (const auto& command : printed_commands(ask({"-c", "-###"}).err)) {
    if (command.size() > 1 && command[1] == "-cc1")
      return parse_options({command.begin() + 2, command.end()}, ClangMode::kCc1);
  }
  refuse("its flags do not ask clang to compile");
}

void link_program(const fs::path& object, const std::vector<std::string>& flags,
                  const fs::path& executable, const fs::path& directory) {
  Command command{.argv = {llvm_tool("clang++"), "-Qunused-arguments", "-Wl,--as-needed", object,
                           "-o", executable},
                  .directory = fs::is_directory(directory) ? directory : ""};
  llvm::append_range(command.argv, flags);
  const Completed done = run(command, kCompileTimeout);
  if (done.status != 0) fail("it does not link: {}", trim(done.err).substr(0, kMaxComplaint));
}

}  // namespace optswarm
