#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command_line.h"
#include "cli/recipe_audit.h"
#include "cli/summary.h"
#include "system/error.h"

namespace optswarm {
namespace {

class StatusCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.optional_arguments("INPUT", "As for search (default: the sources that the recipes name)",
                             arguments_);
    flags.text("--recipes", "DIR", "A folder of results, or of recipes copied from one", folder_);
    flags.require("--recipes");
    flags.toggle("--link", "As for search", link_);
    flags.toggle("--cargo", "As for search", cargo_);
    flags.value("--budget", "SIZE", "Fail if the inputs take more bytes",
                [this](const std::string& given) { budget_ = parse_bytes(given); });
    flags.toggle("--strict", "Fail unless every recipe applies, and every input has one", strict_);
    flags.toggle("--json", "One JSON document on stdout", json_);
  }

  int run(const Invocation& invocation) override {
    if (!fs::is_directory(folder_)) refuse("{}: there is no such folder of recipes", folder_);
    std::vector<std::vector<std::string>> rows{{"program", "state", "bytes", ""}};
    auto list = nlohmann::ordered_json::array();
    int64_t total = 0;
    std::string trouble;
    for (const auto& [name, state, detail, bytes] : audit_recipes(folder_, gather(invocation))) {
      rows.push_back({name, state, bytes > 0 ? std::to_string(bytes) : "", detail.substr(0, 200)});
      list.push_back({{"name", name}, {"state", state}, {"bytes", bytes}, {"detail", detail}});
      total += bytes;
      if (state == "failed" || (strict_ && state != "applied"))
        trouble = fmt::format("{}: {}", name, state);
    }
    if (list.empty()) refuse("{}: it has no recipes", folder_);
    if (json_) {
      print_json({{"programs", list}, {"bytes", total}});
    } else {
      rows.push_back({"total", "", std::to_string(total)});
      print_table(rows, 4);
    }
    std::cout.flush();
    if (budget_ && std::cmp_greater(total, *budget_))
      fail("{} bytes are over the budget of {}", total, *budget_);
    if (!trouble.empty()) fail("{}", trouble);
    return 0;
  }

 private:
  [[nodiscard]] std::vector<Input> gather(const Invocation& invocation) const {
    if (link_) return gather_links(arguments_, invocation.rest, {});
    if (cargo_)
      return gather_cargo_binary(
          invocation.rest.empty() ? std::vector<std::string>{"--release"} : invocation.rest, {});
    if (arguments_.empty()) return sources_of_recipes(folder_);
    pb::Source common;
    common.mutable_flags()->Add(invocation.rest.begin(), invocation.rest.end());
    return gather_inputs(arguments_, common, invocation.backend.extensions);
  }

  std::vector<std::string> arguments_;
  std::string folder_;
  std::optional<uint64_t> budget_;
  bool link_ = false;
  bool cargo_ = false;
  bool strict_ = false;
  bool json_ = false;
};

}  // namespace

SubcommandInfo status_command() {
  return {.name = "status",
          .summary = "List the applied, stale and unmatched recipes of a project",
          .examples =
              "  optswarm status --recipes recipes --link build/links --budget 64K\n"
              "  optswarm status --recipes recipes build/compile_commands.json --strict",
          .kind = SubcommandInfo::Kind::kBrief,
          .make = make_subcommand<StatusCommand>};
}

}  // namespace optswarm
