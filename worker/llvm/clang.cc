#include "worker/llvm/clang.h"

#include <llvm/ADT/STLExtras.h>

#include "search/objective.h"
#include "system/error.h"
#include "system/process.h"
#include "system/text.h"
#include "worker/llvm/targets.h"

namespace optswarm {
namespace {

constexpr Millis kCompileTimeout = 10min;
constexpr size_t kMaxComplaint = 4000;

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

std::string Clang::compile(const std::vector<std::string>& extra, const std::string& file) const {
  return call(extra, file).out;
}

Completed Clang::call(const std::vector<std::string>& extra, const std::string& file) const {
  Command command{.argv = {llvm_tool("clang")}, .directory = source_.directory()};
  llvm::append_range(command.argv, flags_);
  llvm::append_range(command.argv, extra);
  llvm::append_range(command.argv, std::vector<std::string>{
                                       "-o", "-", file.starts_with('-') ? "./" + file : file});
  Completed done = run(command, kCompileTimeout);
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
  return first_line(compile({"-S", "-mllvm", "-print-pipeline-passes"}, "/dev/null"));
}

std::string Clang::object_of(const std::string& bitcode) const {
  const TempFolder folder;
  write_file(folder / "input.bc", bitcode);
  return compile({"-c", "-Xclang", "-disable-llvm-passes", "-x", "ir"}, folder / "input.bc");
}

std::vector<ClangOption> Clang::options() const {
  for (const auto& command : printed_commands(call({"-c", "-###"}, "/dev/null").err)) {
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
