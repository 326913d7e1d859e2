#include "project/gcc_query.h"

#include "project/options.h"
#include "system/error.h"
#include "system/name_set.h"
#include "system/process.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Words = std::vector<std::string>;

constexpr Millis kPatience = 1min;

Completed ask(const Words& words, const fs::path& directory) {
  return run({.argv = words, .directory = directory, .environment = {"LC_ALL=C"}}, kPatience);
}

}  // namespace

Macros macros_in(const std::string& text) {
  constexpr std::string_view kDefine = "#define ";
  Macros macros;
  for (const std::string& line : split(text, '\n')) {
    if (!line.starts_with(kDefine)) continue;
    const size_t end = std::min(line.find(' ', kDefine.size()), line.size());
    macros[line.substr(kDefine.size(), end - kDefine.size())] = trim(line.substr(end));
  }
  return macros;
}

bool is_gcc(const std::string& compiler) {
  static const NameSet names("gcc gcc-[0-9]* g++ g++-[0-9]* *-gcc *-gcc-[0-9]* *-g++ *-g++-[0-9]*");
  const std::string name = fs::path(compiler).filename();
  if (name.find("clang") != std::string::npos) return false;
  if (names.contains(name)) return true;
  std::error_code unused;
  return fs::exists(find_program(compiler).value_or(""), unused) &&
         ask({compiler, "-v"}, "").err.find("\ngcc version ") != std::string::npos;
}

GccQuery::GccQuery(Words command, const std::string& language, const fs::path& directory) {
  command.insert(command.end(), {"-E", "-dM", "-v", "-x", language, "/dev/null"});
  const Completed done = ask(command, directory);
  said_ = done.err;
  macros_ = macros_in(done.out);
  if (done.status != 0 || target().empty()) {
    const size_t complaint = std::min(said_.find("error"), said_.size());
    refuse("{} does not tell its target, as GCC and clang do: it {} {}", command[0],
           describe_status(done.status), first_line(said_.substr(complaint)));
  }
}

std::string GccQuery::macro(const std::string& name) const {
  const auto found = macros_.find(name);
  return found != macros_.end() ? found->second : "";
}

std::string GccQuery::after(std::string_view label) const {
  const size_t at = said_.find(label);
  return at == std::string::npos ? "" : first_line(said_.substr(at + label.size()));
}

Words GccQuery::driver_flags() const { return gnu_words(after("COLLECT_GCC_OPTIONS=")); }

Words GccQuery::compiler_flags() const { return split(after(" -E -quiet "), ' '); }

Words GccQuery::include_folders(bool only_for_quotes) const {
  const size_t list = said_.find(only_for_quotes ? "#include \"...\"" : "#include <...>");
  const Words lines = split(said_.substr(std::min(list, said_.size())), '\n');
  Words folders;
  for (size_t i = 1; i < lines.size() && lines[i].starts_with(' '); ++i)
    folders.push_back(lines[i].substr(1));
  return folders;
}

}  // namespace optswarm
