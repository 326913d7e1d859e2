#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command_line.h"
#include "cli/recipe_audit.h"
#include "cli/replay.h"
#include "cli/summary.h"
#include "client/csv.h"
#include "coordinator/store.h"
#include "proto/comparison.h"
#include "proto/recipe_json.h"
#include "search/objective.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

/// What became of one row.
struct Finding {
  std::string name;
  std::string claimed{};
  std::string measured{};
  /// Empty if it is confirmed.
  std::string problem{};
  pb::Comparison comparison{};
  /// For an improved link: whether it has passed the audit against the stock link.
  std::optional<bool> audited{};
};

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
  return fmt::format("Checked: {}. Not checked: {}{}, or run times.", checked, unchecked,
                     extent.any ? "the code generator's work" : "behaviour");
}

std::vector<CsvRow> read_table(const fs::path& file, const std::vector<std::string>& columns) {
  const std::string text = read_file(file, kMaxProgramBytes);
  auto rows = with_context(file.string(), [&] { return read_csv(text, columns); });
  if (rows.empty()) refuse("{}: it has no rows", file.string());
  return rows;
}

/// Replays the winners of a folder of results.
class FolderCheck {
 public:
  FolderCheck(fs::path folder, Slot& slot, std::string compiler)
      : folder_(std::move(folder)),
        slot_(slot),
        compiler_(std::move(compiler)),
        job_(recorded_job(folder_).value_or(pb::JobSpec())) {}

  void check(const CsvRow& row, Finding& finding) {
    const fs::path home = folder_ / "programs" / finding.name;
    const std::string& objective = row.cells.at("objective");
    const pb::Recipe recipe = read_recipe(home / "recipe.json");
    warn_of_other_compiler(recipe, (home / "recipe.json").string(), compiler_);
    const pb::Program program = program_of(finding.name, recipe);
    pb::SearchOptions options;
    options.set_objective(objective);
    if (job_.options().has_shipping()) *options.mutable_shipping() = job_.options().shipping();
    options.set_directory(job_.options().directory());
    if (recipe.link() && !program.has_link())
      fail("{} is gone, and with it the link's other files", (folder_ / "run.db").string());
    pb::Build build = replay(slot_, program, recipe, options);
    for (const std::string& note : build.overruled()) log::warning("{}: {}", finding.name, note);
    if (!objective_named(objective)
             .is_timed()) {  // A time cannot be measured to be the same again.
      pb::Task task;
      task.mutable_lease()->mutable_prepare();
      const pb::Build baseline =
          slot_.call(task, assignment_for(program, options)).prepared().baseline().build();
      if (recipe.compilers_own()) build = baseline;
      finding.claimed = row.cells.at("baseline") + " -> " + row.cells.at("best");
      finding.measured = fmt::format("{} -> {}", baseline.score(), build.score());
      const auto is = [&](const char* column, int64_t score) {
        return csv_number(row, column) == static_cast<double>(score);
      };
      if (!is("best", build.score()) || !is("baseline", baseline.score()))
        fail("the figures differ");
      const double ratio = build.score() > 0 ? static_cast<double>(baseline.score()) /
                                                   static_cast<double>(build.score())
                                             : 1;
      if (std::abs(csv_number(row, "ratio") - ratio) > 0.005)
        fail("its ratio is {:.4f}, not {}", ratio, row.cells.at("ratio"));
    }
    if (lower_case(row.cells.at("status")) == "improved") {
      if (build.has_linked()) finding.audited = build.linked().audited();
      compare(program, build, finding);
    }
    const auto expect = [&](const std::string& file, const std::string& content) {
      if (read_file(home / file, kMaxMessageBytes) != content)
        fail("{} is not what its recipe gives", (home / file).string());
    };
    expect("best.bc", build.bitcode());
    expect("best.o", build.object());
    if (build.has_linked()) expect("linked/" + program.link().output(), build.linked().content());
    if (is_one_pipeline(recipe) &&
        trim(plain_text(read_file(home / "pipeline.txt", kMaxProgramBytes))) != recipe.pipeline()) {
      fail("{} is not its recipe's pipeline", (home / "pipeline.txt").string());
    }
  }

 private:
  void compare(const pb::Program& program, const pb::Build& build, Finding& finding) {
    pb::Task task;
    task.mutable_compare()->mutable_first()->set_content(program.content());
    task.mutable_compare()->mutable_second()->set_content(build.bitcode());
    finding.comparison = slot_.call(task).comparison();
    if (const pb::FunctionComparison* function = first_difference(finding.comparison))
      fail("{} behaves otherwise than in the input\n{}", function->name(),
           describe_difference(*function));
  }

  /// input.bc; with, from run.db, what clang itself made of the source.
  pb::Program program_of(const std::string& name, const pb::Recipe& recipe) {
    pb::Program program;
    program.set_target(recipe.target());
    for (const pb::ProgramEntry& entry : job_.programs()) {
      if (entry.name() != name) continue;
      if (const auto stored = Store(folder_ / "run.db").blob(entry.digest()))
        program.ParseFromString(*stored);
    }
    program.set_content(read_file(folder_ / "programs" / name / "input.bc", kMaxProgramBytes));
    return program;
  }

  fs::path folder_;
  Slot& slot_;
  std::string compiler_;
  pb::JobSpec job_;
};

/// Replays the rows of one of CompilerGym's result files.
class EpisodeCheck {
 public:
  EpisodeCheck(fs::path file, Slot& slot, std::string datasets, std::string measure)
      : file_(std::move(file)),
        slot_(slot),
        datasets_(std::move(datasets)),
        measure_(std::move(measure)) {}

  void check(const CsvRow& row, Finding& finding) {
    const double claimed = csv_number(row, "reward");
    finding.claimed = fmt::format("{:.4f}", claimed);
    pb::Task task;
    task.mutable_load()->set_path(path_of(finding.name));
    pb::HostRequest start;
    start.set_program(slot_.call(task).loaded().program().SerializeAsString());
    start.set_new_session(1);
    start.mutable_request()->mutable_start()->set_program(finding.name);
    ask(start);

    pb::HostRequest replay;
    pb::SessionParameter& command = *replay.mutable_request()->mutable_parameter();
    command.set_session(1);
    command.set_key("replay");
    command.set_value(valid_utf8(row.cells.at("commandline")));
    const std::string gone = ask(replay).value();

    pb::HostRequest look;
    look.mutable_request()->mutable_step()->set_session(1);
    for (const char* level : {"", "_O0", "_Oz"})
      look.mutable_request()->mutable_step()->add_observations(measure_ + level);
    const pb::SessionReply seen = ask(look);
    for (const pb::Observation& observation : seen.observations()) {
      if (observation.has_error()) fail("{}", observation.error());
    }
    const int64_t before = seen.observations(1).scalar();
    const double reward =
        static_cast<double>(before - seen.observations(0).scalar()) /
        static_cast<double>(std::max<int64_t>(before - seen.observations(2).scalar(), 1));
    finding.measured = fmt::format("{:.4f}", reward);
    if (!gone.empty()) fail("these passes no longer exist, and were left out: {}", gone);
    if (std::abs(reward - claimed) > 1e-3) fail("the rewards differ");
  }

 private:
  pb::SessionReply ask(const pb::HostRequest& request) {
    pb::Task task;
    *task.mutable_session() = request;
    const pb::HostReply reply = slot_.call(task).session();
    if (reply.missing()) fail("its passes crashed the sandbox");
    if (!reply.error().empty()) fail("{}", reply.error());
    return reply.reply();
  }

  [[nodiscard]] std::string path_of(const std::string& benchmark) const {
    if (benchmark.starts_with("generator://")) return replace_all(benchmark, "-v0/", "/");
    if (benchmark.starts_with("benchmark://")) {
      if (datasets_.empty())
        fail("pass --datasets DIR, a folder that holds {}.bc", benchmark.substr(12));
      return fs::path(datasets_) / (benchmark.substr(12) + ".bc");
    }
    const fs::path path = benchmark.starts_with("file://") ? benchmark.substr(7) : benchmark;
    std::error_code unused;
    return fs::exists(path, unused) ? path : file_.parent_path() / path;
  }

  fs::path file_;
  Slot& slot_;
  std::string datasets_;
  std::string measure_;
};

template <class Check>
std::vector<Finding> check_rows(Check check, const std::vector<CsvRow>& rows,
                                const std::string& name_column) {
  std::vector<Finding> findings;
  for (const CsvRow& row : rows) {
    Finding& finding =
        findings.emplace_back(Finding{.name = valid_utf8(row.cells.at(name_column))});
    try {
      check.check(row, finding);
    } catch (const Error& error) {
      finding.problem = error.what();
      log::error("{}: {}", finding.name, finding.problem);
    }
  }
  return findings;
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
      auto rows = read_table(path / "winners.csv",
                             {"program", "objective", "baseline", "best", "ratio", "status"});
      // Those have no files.
      std::erase_if(rows, [](const CsvRow& row) {
        const std::string status = lower_case(row.cells.at("status"));
        return status == "failed" ||
               (status == "no_gain" && objective_named(row.cells.at("objective")).is_timed());
      });
      findings = check_rows(FolderCheck(path, slot, invocation.backend.compiler), rows, "program");
    } else {
      findings = check_rows(EpisodeCheck(path, slot, datasets_, measure_),
                            read_table(path, {"benchmark", "reward", "commandline"}), "benchmark");
    }
    std::vector<std::vector<std::string>> rows{{"program", "result", "claimed", "measured"}};
    auto list = nlohmann::ordered_json::array();
    for (const auto& [name, claimed, measured, problem, comparison, audited] : findings) {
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
