#include "cli/flags.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "system/error.h"
#include "system/signals.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

std::string long_name(const std::string& name) { return name.substr(name.find("--")); }

std::string variable_for(const std::string& name) {
  std::string variable = "OPTSWARM_" + replace_all(long_name(name).substr(2), "-", "_");
  for (char& c : variable) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return variable;
}

void configure_log(SubcommandInfo::Kind kind, int verbosity, const std::string& format) {
  const bool daemon = kind == SubcommandInfo::Kind::kDaemon;
  const int least =
      std::max(0, static_cast<int>(daemon ? log::Level::kInfo : log::Level::kWarning) - verbosity);
  const log::Format plain = daemon ? log::Format::kTimestamped : log::Format::kPlain;
  log::configure(static_cast<log::Level>(least), format == "json" ? log::Format::kJson : plain);
}

/// The flags that every command has.
struct Common {
  int verbosity = 0;
  std::string log_format;
};

std::unique_ptr<Subcommand> set_up(CLI::App& app, const SubcommandInfo& info,
                                   const BackendInfo& backend, Common& common) {
  app.footer("Examples:\n" + info.examples);
  Flags flags(app);
  std::unique_ptr<Subcommand> command = info.make();
  command->add_flags(flags, backend);
  app.add_flag_function(
         "-v,--verbose", [&common](int64_t count) { common.verbosity = static_cast<int>(count); },
         "Say more; up to three times")
      ->envname("OPTSWARM_VERBOSE");
  flags.choice("--log-format", {"text", "json"}, "json: one object a line", common.log_format);
  return command;
}

/// Puts "--" after a launcher's own flags, if it is not there.
void mark_launched_command(std::vector<std::string>& words, const std::vector<FlagHelp>& flags) {
  size_t at = 1;
  while (at < words.size() && words[at].starts_with('-') && words[at] != "--") {
    const bool has_value = std::ranges::any_of(flags, [&](const FlagHelp& flag) {
      return !flag.value.empty() && std::ranges::count(flag.names, words[at]) != 0;
    });
    at += has_value ? 2 : 1;
  }
  if (at < words.size() && words[at] != "--")
    words.insert(words.begin() + static_cast<ptrdiff_t>(at), "--");
}

}  // namespace

void Flags::value(const std::string& name, const std::string& shown_as, const std::string& help,
                  const std::function<void(const std::string&)>& parse) {
  const auto in_context = [=](const std::string& text) {
    with_context(long_name(name), [&] { parse(text); });
  };
  app_.add_option_function<std::string>(name, in_context, help)
      ->type_name(shown_as)
      ->envname(variable_for(name))
      ->take_last();
}

void Flags::text(const std::string& name, const std::string& shown_as, const std::string& help,
                 std::string& variable) {
  value(name, shown_as, help, [&variable](const std::string& given) { variable = given; });
}

void Flags::choice(const std::string& name, const std::vector<std::string>& choices,
                   const std::string& help, std::string& variable) {
  value(name, fmt::format("{}", fmt::join(choices, "|")), help,
        [&variable, choices](const std::string& given) {
          variable = lower_case(given);
          if (std::ranges::count(choices, variable) == 0)
            refuse("\"{}\" is not one of {}", given, fmt::join(choices, ", "));
        });
}

void Flags::number(const std::string& name, const std::string& help, uint64_t least, uint64_t most,
                   std::optional<uint64_t>& variable) {
  value(name, "N", help, [&variable, least, most](const std::string& given) {
    uint64_t parsed = 0;
    const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), parsed);
    if (error != std::errc{} || *end != '\0' || parsed < least || parsed > most)
      refuse("\"{}\" is not a whole number from {} to {}", given, least, most);
    variable = parsed;
  });
}

void Flags::duration(const std::string& name, const std::string& help,
                     std::optional<Millis>& variable) {
  value(name, "TIME", help,
        [&variable](const std::string& given) { variable = parse_duration(given); });
}

void Flags::address(const std::string& name, const std::string& help,
                    std::optional<Address>& variable) {
  value(name, "HOST:PORT", help,
        [&variable](const std::string& given) { variable = Address::parse(given); });
}

void Flags::toggle(const std::string& name, const std::string& help, bool& variable) {
  app_.add_flag(name, variable, help)->envname(variable_for(name));
}

void Flags::repeated(const std::string& name, const std::string& shown_as, const std::string& help,
                     std::vector<std::string>& variable) {
  app_.add_option(name, variable, help)
      ->type_name(shown_as)
      ->envname(variable_for(name))
      ->allow_extra_args(false);
}

void Flags::argument(const std::string& name, const std::string& help, std::string& variable) {
  app_.add_option(name, variable, help)->required()->type_name("");
}

void Flags::arguments(const std::string& name, const std::string& help,
                      std::vector<std::string>& variable) {
  app_.add_option(name, variable, help)->required()->type_name("");
}

void Flags::optional_arguments(const std::string& name, const std::string& help,
                               std::vector<std::string>& variable) {
  app_.add_option(name, variable, help)->type_name("");
}

void Flags::require(const std::string& name) { app_.get_option(name)->required(); }

void Flags::rivals(const std::string& one, const std::string& other) {
  for (const auto& [given, silenced] : {std::pair(one, other), std::pair(other, one)}) {
    CLI::Option* rival = app_.get_option(silenced);
    app_.get_option(given)->trigger_on_parse()->each(
        [rival](const std::string& /*value*/) { rival->envname(""); });
  }
}

std::vector<FlagHelp> flags_of(const SubcommandInfo& command, const BackendInfo& backend) {
  CLI::App app;
  Common common;
  const auto holds_the_variables = set_up(app, command, backend, common);
  std::vector<FlagHelp> all;
  for (const CLI::Option* option : app.get_options()) {
    all.push_back({.names = split(option->get_name(option->get_positional(), true), ','),
                   .value = option->get_items_expected_max() == 0 ? "" : option->get_type_name(),
                   .help = option->get_description()});
  }
  return all;
}

int dispatch(std::vector<std::string> words, const BackendInfo& backend,
             const std::vector<SubcommandInfo>& commands) {
  Invocation invocation{.backend = backend, .rest = {}};
  for (const SubcommandInfo& info : commands) {
    if (info.kind != SubcommandInfo::Kind::kRaw || words.size() < 2 || words[0] != info.name ||
        words[1] == "--help" || words[1] == "-h")
      continue;
    die_on_stop_signals();
    configure_log(info.kind, 0, "");
    invocation.rest.assign(words.begin() + 1, words.end());
    return info.make()->run(invocation);
  }
  for (const SubcommandInfo& info : commands) {
    if (info.kind == SubcommandInfo::Kind::kLauncher && !words.empty() && words[0] == info.name)
      mark_launched_command(words, flags_of(info, backend));
  }
  if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end()) {
    invocation.rest.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  CLI::App app(std::string(kPurpose), "optswarm");
  app.set_version_flag("--version", fmt::format("optswarm {} ({})", release(), backend.compiler));
  app.footer("`optswarm COMMAND --help` has each command's flags and examples.");
  app.require_subcommand(0, 1);
  Common common;
  std::vector<std::unique_ptr<Subcommand>> made;
  made.reserve(commands.size());
  for (const SubcommandInfo& info : commands)
    made.push_back(set_up(*app.add_subcommand(info.name, info.summary), info, backend, common));
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::Success& success) {
    return app.exit(success);
  } catch (const CLI::ParseError& error) {
    const std::string chosen =
        app.get_subcommands().empty() ? "" : " " + app.get_subcommands()[0]->get_name();
    refuse("{}\n  see `optswarm{} --help`", error.what(), chosen);
  }
  for (size_t i = 0; i < commands.size(); ++i) {
    if (!app.got_subcommand(commands[i].name)) continue;
    invocation.verbosity = common.verbosity;
    configure_log(commands[i].kind, common.verbosity, common.log_format);
    if (commands[i].kind == SubcommandInfo::Kind::kBrief ||
        commands[i].kind == SubcommandInfo::Kind::kLauncher)
      die_on_stop_signals();
    return made[i]->run(invocation);
  }
  std::cerr << app.help();
  return static_cast<int>(Exit::kUsage);
}

}  // namespace optswarm
