#include "project/cargo.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "project/options.h"
#include "proto/digest.h"
#include "system/error.h"
#include "system/process.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

/// The JSON lines that cargo prints.
std::vector<nlohmann::json> ask(const Words& argv) {
  const Fd out = memory_file();
  const int status = Process({.argv = argv, .fds = {-1, out.get(), 2}}).wait(24h).value_or(1);
  if (status != 0) refuse("`{} {}` {}", argv[0], argv[1], describe_status(status));
  std::vector<nlohmann::json> messages;
  for (const std::string& line : split(read_tail(out.get(), kMaxMessageBytes), '\n')) {
    auto message = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (message.is_object()) messages.push_back(std::move(message));
  }
  return messages;
}

/// rustc prints the linker's environment first, perhaps after `env -u NAME`.
void read_link_command(const std::string& printed, CargoBinary& binary) {
  const Words words = gnu_words(printed);
  auto word = words.begin();
  for (; word != words.end(); ++word) {
    if (*word == "-u" && word + 1 != words.end()) {
      ++word;
    } else if (word->find('=') < word->find('/')) {
      binary.link_environment.push_back(*word);
    } else if (*word != "env") {
      break;
    }
  }
  if (word == words.end()) refuse("rustc printed no link command");
  binary.link_command.assign(word, words.end());
}

}  // namespace

CargoBinary build_with_cargo(const std::string& cargo, const Words& flags) {
  Words about{cargo, "metadata", "--no-deps", "--format-version=1"};
  for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
    if (flag->starts_with("--manifest-path"))
      about.insert(about.end(), flag,
                   std::min(flag + (*flag == "--manifest-path" ? 2 : 1), flags.end()));
  }
  const nlohmann::json workspace = ask(about).at(0);
  // It stays in the target folder, since rustc does not run again for a binary that is fresh.
  const fs::path printed =
      fs::path(workspace.at("target_directory").get<std::string>()) / "optswarm" /
      digest_of(fmt::format("{} {}", fs::current_path().string(), fmt::join(flags, " ")));
  make_folder(printed.parent_path());
  Words build{cargo, "rustc", "--message-format=json-render-diagnostics"};
  build.insert(build.end(), flags.begin(), flags.end());
  build.insert(build.end(), {"--", "-Csave-temps", "--emit=llvm-bc", "--print",
                             "link-args=" + printed.string()});
  CargoBinary binary;
  for (const nlohmann::json& message : ask(build)) {
    if (message.value("executable", nlohmann::json()).is_string())
      binary.executable = message["executable"].get<std::string>();
  }
  if (binary.executable.empty()) refuse("cargo built no binary; name one with --bin NAME");
  binary.directory = workspace.at("workspace_root").get<std::string>();
  read_link_command(read_file(printed, kMaxProgramBytes), binary);
  return binary;
}

std::string rust_advice(int llvm_major) {
  // The last release on each LLVM, as rustup has them.
  static const std::map<int, const char*> newest{
      {19, "1.86"}, {20, "1.90"}, {21, "1.94"}, {22, "1.98"}};
  const auto found = newest.find(llvm_major);
  if (found == newest.end())
    return fmt::format("use a Rust whose `rustc -vV` shows LLVM {} or older", llvm_major);
  return fmt::format("the newest Rust that works is {0}: run `rustup override set {0}`",
                     found->second);
}

}  // namespace optswarm
