#include "cli/summary.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/boards.h"
#include "client/sections.h"
#include "client/stack_report.h"
#include "proto/comparison.h"
#include "proto/machine_checks.h"
#include "search/objective.h"
#include "system/text.h"
#include "telemetry/log.h"
#include "worker/sandbox/sandbox.h"

namespace optswarm {
namespace {

using Json = nlohmann::ordered_json;

Json proof_of(const ProgramResult& program) {
  const pb::Proof proof = program.proof.value_or(pb::Proof());
  MachineChecks checks;
  checks.add(proof, program.machine_comparison);
  // Without a gain the file is the stock link's, and has no byte of ours.
  Json json{{"share", program.proof ? checks.proved_share() : 1.0},
            {"taken_back", Json::array()},
            {"compiled_bytes", proof.compiled_bytes()},
            {"unproved", Json::object()},
            {"share_run", checks.run_share()}};
  for (const std::string& name : program.recipe.taken_back()) json["taken_back"].push_back(name);
  for (const pb::Doubt& doubt : proof.unproved())
    json["unproved"][doubt.function()] = doubt.reason();
  return json;
}

Json json_of(const ProgramResult& program) {
  const pb::ProgramStatus& status = program.status;
  Json json{{"name", status.entry().name()}, {"status", status.status()}};
  if (program.failed()) {
    json["error"] = status.error();
    for (const char* key : {"baseline", "best", "pipeline"}) json[key] = nullptr;
    return json;
  }
  const auto file = [&](const char* name) {
    return program.has_files ? Json((program.folder / name).string()) : Json();
  };
  const std::optional<std::string> pipeline = program.pipeline();
  json.update({{"baseline", status.baseline()},
               {"best", status.best()},
               {"ratio", program.ratio()},
               {"pipeline", pipeline ? Json(*pipeline) : Json()},
               {"input", (program.folder / "input.bc").string()},
               {"bitcode", file("best.bc")},
               {"object", file("best.o")},
               {"recipe", file("recipe.json")},
               {"short_recipe", file(program.short_recipe().filename().c_str())},
               {"target", program.recipe.target()},
               {"episodes", status.episodes()},
               {"steps", status.steps()},
               {"crashes", status.crashes()},
               {"work_seconds", static_cast<double>(status.work_ms()) / 1e3},
               {"chain_seconds", static_cast<double>(status.chain_ms()) / 1e3}});
  for (const std::string& flag : program.recipe.llc_flags()) json["llc_flags"].push_back(flag);
  for (const std::string& action : status.set_aside()) json["set_aside"].push_back(action);
  if (program.timing) {
    json["speedup"] = {{"mean", program.timing->speedup()},
                       {"low", program.timing->low()},
                       {"high", program.timing->high()},
                       {"pairs", program.timing->pairs()}};
  }
  json["functions"] = json["history"] = Json::array();
  for (const FunctionGain& gain : program.functions)
    json["functions"].push_back({{"name", gain.name},
                                 {"baseline", gain.baseline},
                                 {"best", gain.best},
                                 {"baseline_frame", gain.baseline_frame},
                                 {"best_frame", gain.best_frame}});
  for (const FunctionGain& gain : program.functions) {
    if (!gain.kept.empty()) json["kept"][gain.name] = gain.kept;
  }
  json["comparison"] = program.comparison.functions().empty()
                           ? Json()
                           : Json::parse(comparison_json(program.comparison));
  if (status.needs_ms() != 0) json["needs_seconds"] = (status.needs_ms() + 999) / 1000;
  if (!program.linked.empty()) {
    json["linked"] = program.linked.string();
    json["proof"] = proof_of(program);
    json["stack"] = stack_json(program.stack);
    json["overflow"] = program.overflow.empty() ? Json() : Json(program.overflow);
    for (const FunctionGain& gain : program.sections)
      json["sections"].push_back(
          {{"name", gain.name}, {"baseline", gain.baseline}, {"best", gain.best}});
  }
  add_board(program, json);
  for (const pb::Point& point : status.history())
    json["history"].push_back(
        {{"seconds", static_cast<double>(point.ms()) / 1e3}, {"best", point.score()}});
  return json;
}

void warn_of_trouble(const ProgramResult& program) {
  const pb::ProgramStatus& status = program.status;
  const std::string& name = status.entry().name();
  // One that could not be loaded was reported then.
  if (program.failed() && !status.entry().digest().empty())
    log::error("{}: {}", status.entry().source(), status.error());
  for (const auto& [crash, folder] : program.crashes) {
    log::warning("{}: {}{}\n  reproducer: {}", name, describe(crash).substr(0, 600),
                 crash.count() > 1 ? fmt::format(" ({} times)", crash.count()) : "",
                 folder.string());
  }
  for (const std::string& note : program.notes) log::warning("{}: {}", name, note);
  if (status.needs_ms() != 0) {
    log::warning("{}: the time ran out before any search; it needs about --time {}s", name,
                 (status.needs_ms() + 999) / 1000);
  }
  for (const std::string& action : status.set_aside())
    log::warning("{}: {} keeps crashing, and was set aside for this program", name, action);
}

constexpr size_t kShownGains = 5;
constexpr size_t kShownSections = 5;
/// Of more links, only the report has the sections and functions.
constexpr size_t kDetailedLinks = 2;

/// The rows that changed, under a heading.
void print_gains(const std::string& heading, const std::vector<FunctionGain>& gains, size_t most,
                 bool in_both) {
  std::vector<std::vector<std::string>> rows{{heading, "before", "after", "saved"}};
  for (const FunctionGain& gain : gains) {
    if (rows.size() > most || gain.baseline == gain.best ||
        (in_both && (gain.best == 0 || gain.best > gain.baseline)))
      continue;
    rows.push_back({gain.name.substr(0, 60), std::to_string(gain.baseline),
                    std::to_string(gain.best), std::to_string(gain.baseline - gain.best)});
  }
  if (rows.size() == 1) return;
  std::cout << '\n';
  print_table(rows, 1);
}

void print_programs(const JobResult& result) {
  const pb::JobStatus& job = result.job;
  const bool timed = objective_of(job.options()).is_timed();
  const bool in_ms = result.unit() == "ns";
  const std::string unit = in_ms ? "ms" : result.unit();
  const auto amount = [&](int64_t score) {
    return in_ms ? fmt::format("{:.2f}", static_cast<double>(score) / 1e6) : std::to_string(score);
  };
  std::vector<std::vector<std::string>> rows{{"program", "status",
                                              fmt::format("{} {}", result.baseline_name(), unit),
                                              "best " + unit, "saved", "ratio"}};
  for (const ProgramResult* next : result.by_gain()) {
    const ProgramResult& program = *next;
    const pb::ProgramStatus& status = program.status;
    rows.push_back({status.entry().name(), program.outcome()});
    if (program.failed()) continue;
    rows.back().insert(rows.back().end(), {amount(status.baseline()), amount(status.best()),
                                           fmt::format("{:.1f}%", 100 - 100 / program.ratio()),
                                           fmt::format("{:.3f}x", program.ratio())});
    if (program.timing && timed)
      rows.back().back() +=
          fmt::format(" (95%: {:.3f} to {:.3f})", program.timing->low(), program.timing->high());
  }
  if (result.programs.size() > 1)
    rows.push_back({"geomean", "", "", "", "", fmt::format("{:.3f}x", job.ratio())});
  print_table(rows, 2);
  if (has_boards(result)) print_boards(result);
  for (const ProgramResult& program : result.programs) {
    if (program.timing && !timed) {
      const auto longer = [](double speedup) { return 100 / speedup - 100; };
      std::cout << fmt::format("Run time of {}: {:+.1f}% (95%: {:+.1f}% to {:+.1f}%)\n",
                               program.status.entry().name(), longer(program.timing->speedup()),
                               longer(program.timing->high()), longer(program.timing->low()));
    }
  }
}

void print_links(const JobResult& result) {
  std::vector<const ProgramResult*> links = result.by_gain();
  std::erase_if(links, [](const ProgramResult* one) { return one->linked.empty(); });
  links.resize(std::min(links.size(), kDetailedLinks));
  for (const ProgramResult* link : links) {
    print_gains("section of " + link->status.entry().name(),
                grouped_sections(link->sections, kShownSections), kShownSections, false);
    print_gains("largest gains", link->functions, kShownGains, true);
  }
}

void print_checks_and_files(const JobResult& result) {
  std::error_code unused;
  const auto shown = [&](const fs::path& path) {
    const fs::path relative = fs::proximate(path, unused);
    return (relative.string().starts_with("..") ? path : relative).string();
  };
  const bool one = result.programs.size() == 1;
  std::cout << result.checks() << '\n';
  if (const std::string verdict = result.machine_verdict(); !verdict.empty())
    std::cout << verdict << '\n';
  if (!one || result.programs[0].has_files) {
    std::cout << fmt::format(
        "Result: {}/{{best.o,best.bc,recipe.json}}\n",
        shown(one ? result.programs[0].folder : result.folder / "programs/NAME"));
  }
  if (one && result.programs[0].has_files && result.programs[0].status.status() == "improved")
    std::cout << "To commit: " << shown(result.programs[0].short_recipe()) << '\n';
  for (const ProgramResult& program : result.programs) {
    if (const std::string stack = stack_sentence(program.stack); !stack.empty())
      std::cout << stack << '\n';
    if (!program.linked.empty()) std::cout << "Linked: " << shown(program.linked) << '\n';
  }
  if (std::ranges::any_of(result.programs,
                          [](const auto& program) { return !program.recipe.rules().empty(); }))
    std::cout << fmt::format("Rules: {}\n", shown(result.folder / "rules.txt"));
  std::cout << fmt::format("Report: {}\n", shown(result.folder / "report.html"));
}

std::string headline(const JobResult& result) {
  const bool timed = objective_of(result.job.options()).is_timed();
  const auto [before, after] = result.totals();
  if (result.programs.size() > 1) {
    return timed ? fmt::format("In all: {:.3f}x as fast", result.job.ratio())
                 : fmt::format("In all: {} -> {} {}", before, after, result.unit());
  }
  const ProgramResult& program = result.programs[0];
  const std::string name = replace_all(program.status.entry().name(), "\033", "?");
  if (program.status.status() != "improved")
    return fmt::format("{}: {}, so the baseline stands", name, program.outcome());
  if (timed) return fmt::format("{}: {:.3f}x as fast", name, program.ratio());
  const std::string price =
      program.timing ? fmt::format(", run time {:+.1f}%", 100 / program.timing->speedup() - 100)
                     : "";
  return fmt::format("{}: {} -> {} {}, {:.1f}% smaller ({:.3f}x){}", name, before, after,
                     result.unit(), 100 - 100 / program.ratio(), program.ratio(), price);
}

/// What matters most comes last, where it is still on the screen.
void print_text(const JobResult& result, double seconds) {
  const pb::JobStatus& job = result.job;
  print_programs(result);
  print_links(result);
  std::cout << fmt::format("\n{} episodes, {} steps ({} remembered), {} crashes, {:.1f} s\n",
                           job.episodes(), job.steps(), job.remembered_steps(), job.crashes(),
                           seconds);
  print_memory_use(result);
  if (std::ranges::all_of(result.programs, &ProgramResult::failed)) return;
  print_checks_and_files(result);
  std::cout << '\n';
  for (const std::string& line : result.fit()) std::cout << line << '\n';
  std::cout << headline(result) << '\n';
}

}  // namespace

void print_result(const JobResult& result, bool json, double seconds) {
  for (const ProgramResult& program : result.programs) warn_of_trouble(program);
  if (!json) {
    print_text(result, seconds);
    return;
  }
  const pb::JobStatus& job = result.job;
  Json programs = Json::array();
  for (const ProgramResult& program : result.programs) programs.push_back(json_of(program));
  print_json(
      {{"programs", programs},
       {"episodes", job.episodes()},
       {"steps", job.steps()},
       {"computed_steps", job.steps() - job.remembered_steps()},
       {"remembered_steps", job.remembered_steps()},
       {"crashes", job.crashes()},
       {"seconds", seconds},
       {"job", job.id()},
       {"objective", job.options().objective()},
       {"unit", result.unit()},
       {"checks", result.checks()},
       {"baseline", result.totals().first},
       {"best", result.totals().second},
       {"fits", result.budget ? Json(std::cmp_less_equal(result.totals().second, *result.budget))
                              : Json()}});
}

void print_table(const std::vector<std::vector<std::string>>& rows, size_t text_columns) {
  const auto width_of = [](const std::string& cell) {
    return static_cast<size_t>(
        std::ranges::count_if(cell, [](char c) { return (c & 0xC0) != 0x80; }));
  };
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += (i < text_columns ? row[i] + padding : padding + row[i]) + "  ";
    }
    std::cout << replace_all(line.substr(0, line.find_last_not_of(' ') + 1), "\033", "?") << '\n';
  }
}

void print_json(const Json& document) {
  std::cout << document.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace optswarm
