// The man page and the shells' completions, made from the flags themselves.

#include <fmt/format.h>

#include <iostream>

#include "cli/command_line.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

struct Page {
  const SubcommandInfo& command;
  std::vector<FlagHelp> flags;
};
using Pages = std::vector<Page>;

bool is_argument(const FlagHelp& flag) { return !flag.names.at(0).starts_with('-'); }

/// With spaces between them; empty if the value is free.
std::string choices_of(const FlagHelp& flag) {
  return flag.value.find('|') == std::string::npos ? "" : replace_all(flag.value, "|", " ");
}

std::string roff(std::string_view text) {
  const std::string plain = replace_all(replace_all(text, "\\", "\\e"), "-", "\\-");
  return "\\&" + replace_all(replace_all(plain, "'", "\\(aq"), "`", "\\(ga");
}

std::string man_page(const Pages& pages) {
  std::string text = fmt::format(R"(.TH OPTSWARM 1 "" "optswarm {}"
.SH NAME
optswarm \- {}
.SH SYNOPSIS
.B optswarm
.IR COMMAND " [" FLAGS "] [" ARGUMENTS ]
.SH COMMANDS
)",
                                 release(), roff(kPurpose));
  for (const auto& [command, flags] : pages) {
    text += fmt::format(".SS {}\n{}.\n", command.name, roff(command.summary));
    for (const FlagHelp& flag : flags) {
      text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n",
                          roff(fmt::format("{}", fmt::join(flag.names, ", "))), roff(flag.value),
                          roff(flag.help));
    }
    text += ".PP\n.EX\n";
    for (const std::string& line : split(command.examples, '\n')) text += roff(trim(line)) + "\n";
    text += ".EE\n";
  }
  return text + R"(.SH ENVIRONMENT
Each flag can also be set as a variable, such as
.B OPTSWARM_LOG_FORMAT
for
.BR \-\-log\-format .
.SH SEE ALSO
The manual is in share/doc/optswarm of the same installation.
Its commands.md has the results, limits and exit statuses.
)";
}

std::string bash_completion(const Pages& pages) {
  std::string names;
  std::string cases;
  for (const auto& [command, flags] : pages) {
    names += command.name + " ";
    std::string all;
    for (const FlagHelp& flag : flags) {
      if (is_argument(flag)) continue;
      all += flag.names.back() + " ";
      if (!choices_of(flag).empty()) {
        cases += fmt::format("  {}:{}:*) words={} ;;\n", command.name, flag.names.back(),
                             shell_quote(choices_of(flag)));
      }
    }
    cases += fmt::format("  {}:*:-*) words={} ;;\n", command.name, shell_quote(all));
  }
  return fmt::format(R"sh(_optswarm() {{
  local words=''
  case ${{COMP_WORDS[1]}}:$3:$2 in
{}  esac
  if ((COMP_CWORD == 1)); then words='{}--help --version'; fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _optswarm optswarm
)sh",
                     cases, names);
}

std::string zsh_completion(const Pages& pages) {
  const auto escaped = [](std::string text) {
    for (const char* special : {"\\", "[", "]", ":"})
      text = replace_all(text, special, fmt::format("\\{}", special));
    return text;
  };
  std::string names;
  std::string cases;
  for (const auto& [command, flags] : pages) {
    names += "\n    " + shell_quote(command.name + ":" + command.summary);
    cases += fmt::format("{}) _arguments -S", command.name);
    for (const FlagHelp& flag : flags) {
      if (is_argument(flag)) continue;
      std::string spec = fmt::format("*{}[{}]", flag.names.back(), escaped(flag.help));
      if (!flag.value.empty()) {
        spec += fmt::format(":{}:{}", escaped(flag.value),
                            choices_of(flag).empty() ? "_files" : "(" + choices_of(flag) + ")");
      }
      cases += " \\\n  " + shell_quote(spec);
    }
    cases += " '*:file:_files' ;;\n";
  }
  return fmt::format(R"(#compdef optswarm
if ((CURRENT == 2)); then
  local -a all=({})
  _describe command all
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

class ManualCommand final : public Subcommand {
 public:
  explicit ManualCommand(const std::vector<SubcommandInfo>& commands) : commands_(commands) {}

  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.argument("KIND", "man, bash or zsh", kind_);
  }

  int run(const Invocation& invocation) override {
    const std::map<std::string, std::string (*)(const Pages&)> writers{
        {"man", man_page}, {"bash", bash_completion}, {"zsh", zsh_completion}};
    const auto writer = writers.find(lower_case(kind_));
    if (writer == writers.end()) refuse("\"{}\" is not one of man, bash, zsh", kind_);
    Pages pages;
    for (const SubcommandInfo& command : commands_)
      pages.push_back({.command = command, .flags = flags_of(command, invocation.backend)});
    std::cout << writer->second(pages);
    return 0;
  }

 private:
  const std::vector<SubcommandInfo>& commands_;
  std::string kind_;
};

}  // namespace

SubcommandInfo manual_command(const std::vector<SubcommandInfo>& commands) {
  return {.name = "manual",
          .summary = "Print the man page, or a shell's completion",
          .examples =
              "  optswarm manual man | man -l -\n"
              "  source <(optswarm manual bash)",
          .kind = SubcommandInfo::Kind::kBrief,
          .make = [&commands] { return std::make_unique<ManualCommand>(commands); }};
}

}  // namespace optswarm
