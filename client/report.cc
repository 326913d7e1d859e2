#include "client/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "client/html.h"
#include "client/sections.h"
#include "client/stack_report.h"
#include "client/treemap.h"
#include "proto/call_kinds.h"
#include "proto/comparison.h"
#include "search/objective.h"
#include "system/text.h"
#include "worker/sandbox/sandbox.h"

namespace optswarm {
namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>optswarm report</title><style>
:root { color-scheme: light dark; --line: #8884; --ink: #2a7ab9; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; width: 100%; margin: .5rem 0; }
th, td { text-align: right; padding: .2rem .6rem; border-bottom: 1px solid var(--line); white-space: nowrap; }
th:first-child, td:first-child, .text { text-align: left; white-space: normal; overflow-wrap: anywhere; }
pre { background: #8881; padding: .6rem; white-space: pre-wrap; overflow-wrap: anywhere; }
svg { width: 100%; } svg text { fill: currentColor; font-size: 12px; }
.treemap rect { stroke: #fff; stroke-width: .7; } .treemap text { fill: #111; font-size: 11px; pointer-events: none; }
summary { cursor: pointer; }
</style></head><body>
)";
constexpr size_t kMostFunctions = 300;
constexpr size_t kMostSections = 25;
constexpr size_t kFewPrograms = 2;

std::string block(std::string_view text) { return "<pre>" + escaped(text) + "</pre>\n"; }

/// Seconds, and the geometric mean of the programs' ratios by then.
std::vector<std::pair<double, double>> gain_curve(const JobResult& result) {
  std::vector<std::pair<double, double>> steps;
  double programs = 0;
  for (const ProgramResult& program : result.programs) {
    if (program.failed()) continue;
    ++programs;
    int64_t before = program.status.baseline();
    const auto step_to = [&](uint64_t ms, int64_t score) {
      // Along the way, scores are estimates; none is shown below the one that was checked.
      score = std::max(score, program.status.best());
      if (score > 0)
        steps.emplace_back(static_cast<double>(ms) / 1e3,
                           std::log(static_cast<double>(before) / static_cast<double>(score)));
      before = score;
    };
    for (const pb::Point& point : program.status.history()) step_to(point.ms(), point.score());
    step_to(program.status.elapsed_ms(), program.status.best());
  }
  std::ranges::sort(steps);
  double sum = 0;
  for (auto& [seconds, gain] : steps) gain = std::exp((sum += gain) / programs);
  return steps;
}

std::string chart(const JobResult& result) {
  const auto curve = gain_curve(result);
  if (curve.empty()) return "";
  const double seconds = std::max(curve.back().first, 0.1);
  const double gain = std::max(curve.back().second - 1, 0.004) * 1.1;
  std::string svg =
      "<h2>Gain against time</h2>\n<svg viewBox=\"0 0 800 250\" role=\"img\" aria-label=\"Gain "
      "against time\">\n";
  for (int i = 0; i <= 4; ++i) {
    svg += fmt::format(
        R"svg(<path d="M60 {0}H780" stroke="var(--line)"/><text x="52" y="{1}" text-anchor="end">{2:.3f}x</text>)svg"
        R"(<text x="{3}" y="240" text-anchor="middle">{4:.3g} s</text>)"
        "\n",
        220 - 52 * i, 224 - 52 * i, 1 + gain * i / 4, 60 + 180 * i, seconds * i / 4);
  }
  svg += R"svg(<path fill="none" stroke="var(--ink)" stroke-width="2" d="M60 220)svg";
  for (const auto& [at, ratio] : curve)
    svg += fmt::format("H{:.1f}V{:.1f}", 60 + 720 * at / seconds, 220 - 208 * (ratio - 1) / gain);
  return svg + "\"/></svg>\n";
}

std::string passes_of(const pb::Recipe& recipe) {
  std::string text;
  for (const pb::Tweak& tweak : recipe.tweaks()) {
    text += tweak.choice() + (tweak.callee().empty() ? "" : " " + tweak.callee());
    if (tweak.loop() != 0) text += fmt::format(" for loop {}", tweak.loop());
    text += tweak.function().empty() ? "\n" : " in " + tweak.function() + "\n";
  }
  text += "module: " + recipe.pipeline() + "\n";
  for (const pb::CallChoice& call : recipe.calls()) {
    if (kind_of(call) == CallKind::kConvention) {
      text += fmt::format("pass the arguments of {} as {}\n", call.callee(), call.convention());
      continue;
    }
    text += fmt::format("{} {}{}\n", call.inlined() ? "inline" : "do not inline", call.callee(),
                        call.caller().empty()
                            ? ""
                            : fmt::format(" at call {} of {}", call.ordinal(), call.caller()));
  }
  for (const pb::FunctionRecipe& function : recipe.functions()) {
    text += fmt::format("\n{} [{}]: {}\n", function.name(), fmt::join(function.attributes(), " "),
                        function.pipeline());
  }
  return recipe.final_pipeline().empty() ? text : text + "\nmodule: " + recipe.final_pipeline();
}

/// The bytes in all, whether they fit, and each linked file by section.
std::string totals(const JobResult& result) {
  if (objective_of(result.job.options()).is_timed()) return "";
  const auto [before, after] = result.totals();
  std::string html =
      fmt::format("<p><b>{} &rarr; {} {}</b></p>\n", before, after, escaped(result.unit()));
  for (const std::string& line : result.fit()) html += "<p>" + escaped(line) + "</p>\n";
  for (const ProgramResult& program : result.programs) {
    if (program.sections.empty()) continue;
    html += "<table>\n" +
            row("th", {"section of " + program.status.entry().name(), "before", "after", "saved"});
    for (const FunctionGain& gain : grouped_sections(program.sections, kMostSections)) {
      html += row("td", {gain.name, std::to_string(gain.baseline), std::to_string(gain.best),
                         std::to_string(gain.baseline - gain.best)});
    }
    html += "</table>\n";
  }
  return html;
}

std::string section(const ProgramResult& program) {
  std::string html = "<h2>" + escaped(program.status.entry().name()) + "</h2>\n";
  if (program.failed()) html += block(program.status.error());
  if (program.timing) {
    html += fmt::format(
        "<p>Speed-up {:.3f}x; its 95% interval is {:.3f} to {:.3f}, from {} pairs of runs.</p>\n",
        program.timing->speedup(), program.timing->low(), program.timing->high(),
        program.timing->pairs());
  }
  html += treemap_html(program.occupants);
  if (!program.comparison.functions().empty()) {
    html += "<details><summary>Run against the input: " + escaped(summary_of(program.comparison)) +
            "</summary><table>\n" +
            row("th", {"function", "verdict", "blocks run", "runs", "why unknown"});
    for (const pb::FunctionComparison& function : program.comparison.functions()) {
      html += row("td", {function.name(), function.verdict(),
                         fmt::format("{}/{}", function.blocks_run(), function.blocks()),
                         std::to_string(function.runs()), function.reason()});
    }
    html += "</table></details>\n";
  }
  if (!program.stack.empty()) {
    html += "<details open><summary>Worst-case stack</summary><table>\n";
    const char* cell = "th";
    for (const std::vector<std::string>& cells : stack_rows(program.stack))
      html += row(std::exchange(cell, "td"), cells);
    html += "</table></details>\n";
  }
  if (!program.notes.empty())
    html += "<h3>Notes</h3>\n" + block(fmt::format("{}", fmt::join(program.notes, "\n")));
  if (!program.commands.empty()) {
    html += "<p>To make the result again:</p>\n" +
            block(fmt::format("cd {}\n{}", shell_quote(program.folder.string()),
                              fmt::join(program.commands, "\n")));
  }
  if (!program.functions.empty()) {
    html += "<details open><summary>Functions</summary><table>\n" +
            row("th", {"function", "baseline", "best", "saved", "stack before", "stack after",
                       "kept because"});
    const auto cell = [](int64_t score) {
      return score == 0 ? "inlined or gone" : std::to_string(score);
    };
    for (size_t i = 0; i < std::min(program.functions.size(), kMostFunctions); ++i) {
      const FunctionGain& gain = program.functions[i];
      html +=
          row("td", {gain.name, cell(gain.baseline), cell(gain.best),
                     std::to_string(gain.baseline - gain.best), std::to_string(gain.baseline_frame),
                     std::to_string(gain.best_frame), gain.kept});
    }
    if (program.functions.size() > kMostFunctions)
      html += row("td", {fmt::format("and {} more, in the output of --json",
                                     program.functions.size() - kMostFunctions)});
    html += "</table></details>\n";
  }
  if (program.has_files)
    html += "<details><summary>Winning passes</summary>" + block(passes_of(program.recipe)) +
            "</details>\n";
  if (!program.crashes.empty()) html += "<h3>Crashes and dropped candidates</h3>\n";
  for (const auto& [crash, folder] : program.crashes)
    html += block(fmt::format("{}\n\ntimes: {}\nreproducer: {}", describe(crash), crash.count(),
                              folder.string()));
  return html;
}

}  // namespace

std::string report_html(const JobResult& result) {
  const pb::JobStatus& job = result.job;
  std::string html = kHead;
  html += fmt::format(
      "<h1>{:.3f}x against {}</h1>\n{}<p>{}</p>\n<p>{}</p>\n", job.ratio(), result.baseline_name(),
      totals(result),
      escaped(fmt::format(
          "In {}, by the {} strategy with seed {}: {} episodes, {} steps and {} crashes.",
          result.unit(), job.options().strategy(), job.options().seed(), job.episodes(),
          job.steps(), job.crashes())),
      escaped(result.checks()));
  if (const std::string verdict = result.machine_verdict(); !verdict.empty())
    html += fmt::format("<p>{}</p>\n", escaped(verdict));
  html += "<table>\n";
  html += row("th", {"program", "status", "baseline", "best", "ratio"});
  for (const ProgramResult* next : result.by_gain()) {
    const ProgramResult& program = *next;
    const pb::ProgramStatus& status = program.status;
    html += program.failed()
                ? row("td", {status.entry().name(), "failed", "", "", ""})
                : row("td",
                      {status.entry().name(), program.outcome(), std::to_string(status.baseline()),
                       std::to_string(status.best()), fmt::format("{:.3f}x", program.ratio())});
  }
  html += "</table>\n" + chart(result);
  if (std::ranges::any_of(result.programs,
                          [](const ProgramResult& program) { return !program.commands.empty(); })) {
    html += "<p>To use the results in a build, put this before its compiler:</p>\n" +
            block("optswarm cc --recipes " + shell_quote(result.folder.string()));
  }
  for (const ProgramResult* program : result.by_gain()) {
    // Among many, one without a gain has only its row above.
    if (result.programs.size() <= kFewPrograms || program->status.status() != "no_gain" ||
        !program->crashes.empty())
      html += section(*program);
  }
  return html + "</body></html>\n";
}

}  // namespace optswarm
