#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "system/network.h"
#include "worker/session/backend.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace optswarm {

/// A subcommand's arguments. Each flag can also be set as OPTSWARM_<FLAG>. The variables must live
/// until the command has run.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  /// Names are as "--seed" or "-o,--output". `parse` may throw a usage Error.
  void value(const std::string& name, const std::string& shown_as, const std::string& help,
             const std::function<void(const std::string&)>& parse);
  void text(const std::string& name, const std::string& shown_as, const std::string& help,
            std::string& variable);
  /// In any letter case.
  void choice(const std::string& name, const std::vector<std::string>& choices,
              const std::string& help, std::string& variable);
  void number(const std::string& name, const std::string& help, uint64_t least, uint64_t most,
              std::optional<uint64_t>& variable);
  void duration(const std::string& name, const std::string& help, std::optional<Millis>& variable);
  void address(const std::string& name, const std::string& help, std::optional<Address>& variable);
  void toggle(const std::string& name, const std::string& help, bool& variable);
  void repeated(const std::string& name, const std::string& shown_as, const std::string& help,
                std::vector<std::string>& variable);

  void argument(const std::string& name, const std::string& help, std::string& variable);
  void arguments(const std::string& name, const std::string& help,
                 std::vector<std::string>& variable);
  /// The same, where there may be none.
  void optional_arguments(const std::string& name, const std::string& help,
                          std::vector<std::string>& variable);
  /// Makes a flag that was added a must.
  void require(const std::string& name);
  /// Has either flag, where it is given, overrule the other's environment variable.
  void rivals(const std::string& one, const std::string& other);

 private:
  CLI::App& app_;
};

/// What a command gets besides its flags.
struct Invocation {
  const BackendInfo& backend;
  /// What follows "--"; for a command that takes its words raw, all of them.
  std::vector<std::string> rest;
  /// How often -v was given.
  int verbosity = 0;
};

class Subcommand {
 public:
  virtual ~Subcommand() = default;
  virtual void add_flags(Flags& flags, const BackendInfo& backend) = 0;
  /// Returns the exit status, or throws Error.
  virtual int run(const Invocation& invocation) = 0;
};

struct SubcommandInfo {
  enum class Kind : uint8_t {
    /// A stop signal ends it at once.
    kBrief,
    /// It watches for stop signals itself.
    kSaving,
    /// That too; and it logs more, with times.
    kDaemon,
    /// It reads its words itself.
    kRaw,
    /// Another command follows its flags, with or without "--". A stop signal ends it at once.
    kLauncher,
  };
  std::string name;
  std::string summary;
  std::string examples;
  Kind kind;
  std::function<std::unique_ptr<Subcommand>()> make;
};

template <class Command>
std::unique_ptr<Subcommand> make_subcommand() {
  return std::make_unique<Command>();
}

struct FlagHelp {
  /// Such as "-o" and "--output". An argument has one name, without dashes.
  std::vector<std::string> names;
  /// Such as "DIR" or "text|json"; empty if it takes no value.
  std::string value;
  std::string help;
};

/// What `--help` lists for a command.
std::vector<FlagHelp> flags_of(const SubcommandInfo& command, const BackendInfo& backend);

inline constexpr std::string_view kPurpose =
    "Searches for compiler pass pipelines that beat -Oz or -O3 on your own code.";

/// Parses the command line and runs it. Returns the exit status, or throws Error.
int dispatch(std::vector<std::string> words, const BackendInfo& backend,
             const std::vector<SubcommandInfo>& commands);

}  // namespace optswarm
