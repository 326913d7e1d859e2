#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command_line.h"
#include "cli/findings.h"
#include "cli/recipe_audit.h"
#include "cli/summary.h"
#include "launcher/recipes.h"
#include "proto/comparison.h"
#include "proto/machine_checks.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

/// The sentence on what was checked, and what was not.
std::string checks_of(const std::vector<Finding>& findings) {
  if (findings.empty()) return "Checked: nothing, since no program changed.";
  pb::Comparison all;
  for (const Finding& finding : findings) all.MergeFrom(finding.comparison);
  const Extent extent = all.functions().empty() ? Extent() : extent_of(all);
  const auto links = [&](bool audited) {
    return std::ranges::count(findings, std::optional(audited), &Finding::audited);
  };
  std::string checked = "the figures, by replay";
  std::string unchecked = extent.rest.empty() ? "" : extent.rest + "; ";
  if (links(true) > 0) {
    checked += fmt::format(", and {}, by an audit against the stock link",
                           links(false) == 0 ? "each link" : "some links");
  }
  if (links(false) > 0) {
    unchecked += links(true) == 0 ? "the link, which was not audited against the stock link; "
                                  : "the links that were not audited; ";
  }
  if (extent.any) {
    checked += fmt::format(", and the IR's behaviour on generated inputs{} ({})", extent.limit,
                           summary_of(all));
  }
  const bool ran = std::ranges::any_of(findings, [](const Finding& finding) {
    return !finding.machine_comparison.functions().empty();
  });
  const char* behaviour = extent.any ? "the code generator's work" : "behaviour";
  return fmt::format("Checked: {}. Not checked: {}{}, or run times.", checked, unchecked,
                     ran ? "behaviour that generated inputs do not test" : behaviour);
}

class ValidateCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.argument("DIR|FILE.csv",
                   "A folder of results or of recipes, or a result file in CompilerGym's format",
                   path_);
    flags.text("--datasets", "DIR", "For a CSV file: where benchmark://SET/NAME is, as SET/NAME.bc",
               datasets_);
    flags.choice("--reward", {"instructions", "size"},
                 "For a CSV file: what its rewards measure, against -Oz's gain", measure_);
    flags.text("--link", "DIR", "For a folder of recipes: the links that `cc --record` noted",
               links_);
    flags.toggle("--json", "A JSON list on stdout", json_);
  }

  int run(const Invocation& invocation) override {
    Slot slot({.memory_limit = default_memory_limit(1)});
    std::error_code unused;
    const fs::path path = fs::path(path_).filename() == "winners.csv"
                              ? fs::absolute(path_).parent_path()
                              : fs::path(path_);
    std::vector<Finding> findings;
    if (fs::is_directory(path, unused) && !fs::exists(path / "winners.csv", unused) &&
        !fs::exists(path / "run.db", unused) && !recipe_files(path).empty()) {
      for (const RecipeState& state : audit_recipes(
               path, links_.empty() ? sources_of_recipes(path) : gather_links({links_}, {}, {}))) {
        findings.push_back(
            {.name = state.name,
             .measured = state.bytes > 0 ? std::to_string(state.bytes) : "",
             .problem = state.state == "applied" ? "" : state.state + ": " + state.detail});
        if (state.state != "applied") log::error("{}: {}", state.name, findings.back().problem);
      }
    } else if (fs::is_directory(path, unused)) {
      findings = validate_folder(path, slot, invocation.backend.compiler);
    } else {
      findings = validate_episodes(path, slot, datasets_, measure_);
    }
    std::vector<std::vector<std::string>> rows{{"program", "result", "claimed", "measured"}};
    auto list = nlohmann::ordered_json::array();
    MachineChecks machine;
    for (const auto& [name, claimed, measured, problem, comparison, audited, proof, runs] :
         findings) {
      if (audited) machine.add(proof, runs);
      rows.push_back({name, problem.empty() ? "confirmed" : "NOT confirmed", claimed, measured});
      list.push_back({{"name", name},
                      {"confirmed", problem.empty()},
                      {"claimed", claimed},
                      {"measured", measured},
                      {"problem", problem},
                      {"coverage", coverage_of(comparison)}});
    }
    if (json_) {
      print_json(list);
    } else {
      print_table(rows, 2);
      std::cout << checks_of(findings) << '\n';
      if (const std::string verdict = machine.verdict(); !verdict.empty())
        std::cout << verdict << '\n';
    }
    return std::ranges::all_of(findings,
                               [](const Finding& finding) { return finding.problem.empty(); })
               ? 0
               : static_cast<int>(Exit::kFailed);
  }

 private:
  std::string path_, datasets_, links_;
  std::string measure_ = "instructions";
  bool json_ = false;
};

}  // namespace

SubcommandInfo validate_command() {
  return {
      .name = "validate",
      .summary = "Replay results, and confirm their figures",
      .examples =
          "  optswarm validate optswarm-out\n  optswarm validate results.csv --datasets benchmarks",
      .kind = SubcommandInfo::Kind::kBrief,
      .make = make_subcommand<ValidateCommand>};
}

}  // namespace optswarm
