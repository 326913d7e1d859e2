// Replays the winners of a folder of results.

#include <cmath>

#include "cli/findings.h"
#include "cli/replay.h"
#include "client/results.h"
#include "coordinator/store.h"
#include "proto/comparison.h"
#include "proto/recipe_json.h"
#include "search/objective.h"
#include "system/error.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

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
    const bool improved = lower_case(row.cells.at("status")) == "improved";
    pb::Build build;
    if (improved && program.has_link()) {
      const pb::Verdict verdict = replay_and_compare(slot_, program, recipe, options);
      build = verdict.build();
      finding.audited = build.linked().audited();
      finding.comparison = verdict.comparison();
      finding.machine_comparison = verdict.machine_comparison();
    } else {
      build = replay(slot_, program, recipe, options);
    }
    for (const std::string& note : build.overruled()) log::warning("{}: {}", finding.name, note);
    for (const pb::Doubt& doubt : build.proof().taken_back())
      fail("{} fails the proof of {}", doubt.function(), doubt.reason());
    finding.proof = build.proof();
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
    if (improved && !program.has_link()) compare(program, build, finding);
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

}  // namespace

std::vector<Finding> validate_folder(const fs::path& folder, Slot& slot,
                                     const std::string& compiler) {
  auto rows = read_table(folder / "winners.csv",
                         {"program", "objective", "baseline", "best", "ratio", "status"});
  // Those have no files.
  std::erase_if(rows, [](const CsvRow& row) {
    const std::string status = lower_case(row.cells.at("status"));
    return status == "failed" ||
           (status == "no_gain" && objective_named(row.cells.at("objective")).is_timed());
  });
  FolderCheck winners(folder, slot, compiler);
  return check_rows(rows, "program", std::bind_front(&FolderCheck::check, &winners));
}

}  // namespace optswarm
