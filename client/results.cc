#include "client/results.h"

#include <algorithm>
#include <set>

#include "client/csv.h"
#include "client/data_set.h"
#include "client/occupants.h"
#include "client/report.h"
#include "coordinator/store.h"
#include "proto/audited.h"
#include "proto/checked.h"
#include "proto/digest.h"
#include "proto/machine_checks.h"
#include "proto/recipe_json.h"
#include "proto/recipe_text.h"
#include "search/mining.h"
#include "search/objective.h"
#include "system/file_batch.h"
#include "system/text.h"
#include "worker/sandbox/sandbox.h"

namespace optswarm {
namespace {

template <class Message>
Message fetch(Client& client, const std::string& digest) {
  Message message;
  if (!message.ParseFromString(client.blob(digest)))
    fail("the coordinator's blob {} is damaged", digest);
  return message;
}

void write_or_remove(FileBatch& files, const fs::path& file, bool wanted,
                     std::string_view content) {
  std::error_code unused;
  if (wanted) {
    files.write(file, content);
  } else {
    fs::remove(file, unused);
  }
}

std::vector<FunctionGain> function_gains(const pb::Survey& survey, const pb::Build& build,
                                         const BackendInfo& backend) {
  std::map<std::string, FunctionGain> by_symbol;
  for (const auto& [symbol, score] : survey.function_scores()) by_symbol[symbol].baseline = score;
  for (const auto& [symbol, score] : build.function_scores()) by_symbol[symbol].best = score;
  std::vector<FunctionGain> gains;
  for (auto& [symbol, gain] : by_symbol) {
    gain.name = backend.demangle ? valid_utf8(backend.demangle(symbol)) : symbol;
    const auto frame = [&](const auto& frames) {
      return frames.contains(symbol) ? frames.at(symbol) : 0;
    };
    gain.symbol = symbol;
    gain.baseline_frame = frame(survey.frames());
    gain.best_frame = frame(build.frames());
    if (survey.kept().contains(symbol)) gain.kept = survey.kept().at(symbol);
    gains.push_back(gain);
  }
  std::ranges::stable_sort(gains, {},
                           [](const FunctionGain& gain) { return gain.best - gain.baseline; });
  return gains;
}

/// Says so if they keep much of the code from getting smaller.
void note_handlers(ProgramResult& result) {
  constexpr int64_t kNotedPercent = 25;
  int64_t all = 0;
  int64_t kept = 0;
  for (const FunctionGain& function : result.functions) {
    all += function.baseline;
    if (function.kept.find("interrupt handler") != std::string::npos) kept += function.baseline;
  }
  if (100 * kept <= kNotedPercent * all) return;
  result.notes.push_back(fmt::format(
      "{}% of its code stays as it is, since interrupt handlers run it; see --shrink-handlers",
      100 * kept / all));
}

void write_linked(ProgramResult& result, const pb::Survey& survey, const pb::LinkedFile& file,
                  const std::string& name) {
  result.linked = result.folder / "linked" / fs::path(name).filename();
  write_program_file(result.linked, file.content());
  result.baseline_overflow = survey.overflow();
  result.overflow = file.overflow();
  result.audited = file.audited();
  std::map<std::string, FunctionGain> by_name;
  for (const auto& [section, size] : survey.sections()) by_name[section].baseline = size;
  for (const auto& [section, size] : file.sections()) by_name[section].best = size;
  for (auto& [section, gain] : by_name) {
    gain.name = section;
    result.sections.push_back(gain);
  }
  std::ranges::stable_sort(result.sections, {},
                           [](const FunctionGain& gain) { return gain.best - gain.baseline; });
}

CrashFile write_crash(Client& client, const std::string& program, const pb::Crash& listed,
                      const fs::path& root) {
  const auto crash = fetch<pb::Crash>(client, listed.reproducer());
  std::string action = crash.action().substr(0, 40);
  std::ranges::replace_if(action, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  const fs::path folder = root / "crashes" /
                          fmt::format("{}-{}-{}", program, action,
                                      digest_of(crash.action() + crash.cause()).substr(0, 6));
  write_file(folder / "report.txt", fmt::format("{}: {}\n", program, describe(crash)));
  if (!crash.command().empty()) {
    write_file(folder / "input.bc", crash.reproducer());
    write_file(folder / "reproduce.sh",
               fmt::format("#!/bin/sh\ncd \"$(dirname \"$0\")\" || exit\n{}\n", crash.command()));
    std::error_code unused;
    fs::permissions(folder / "reproduce.sh", fs::perms::owner_exec, fs::perm_options::add, unused);
  }
  if (crash.has_recipe()) write_file(folder / "recipe.json", to_json(crash.recipe()));
  if (!crash.object().empty()) write_file(folder / "candidate.o", crash.object());
  return {.crash = listed, .folder = folder};
}

/// A function that the proof took back fails again by `recipe`, which does not yet say so.
fs::path write_doubt(const std::string& program, const pb::Doubt& doubt, const pb::Recipe& recipe,
                     const fs::path& root) {
  fs::path folder = root / "crashes" /
                    fmt::format("{}-proof-{}", program, digest_of(doubt.function()).substr(0, 6));
  write_file(folder / "report.txt", fmt::format("{}: {}\n", program, describe(doubt)));
  write_file(folder / "recipe.json", to_json(recipe));
  if (!doubt.listing().empty()) write_file(folder / "machine-code.txt", doubt.listing());
  return folder;
}

ProgramResult write_program(Client& client, const pb::ProgramStatus& status, const JobResult& job,
                            const BackendInfo& backend, FileBatch& files) {
  const pb::ProgramEntry& entry = status.entry();
  if (entry.name().find('/') != std::string::npos || entry.name() == "..")
    fail("the coordinator names a program \"{}\"", entry.name());
  ProgramResult result{.status = status, .folder = job.folder / "programs" / entry.name()};
  for (const pb::Crash& crash : status.crash_reports())
    result.crashes.push_back(write_crash(client, entry.name(), crash, job.folder));
  if (result.failed()) return result;

  const auto verdict = fetch<pb::Verdict>(client, status.verdict());
  const pb::Build& build = verdict.build();
  result.recipe = verdict.recipe();
  result.recipe.set_source(entry.source());
  result.recipe.set_target_option(entry.target_option());
  result.recipe.set_cpu(entry.cpu());
  *result.recipe.mutable_compiler_flags() = entry.compiler_flags();
  if (verdict.has_timing()) result.timing = verdict.timing();
  if (entry.has_fences()) *result.recipe.mutable_fences() = entry.fences();
  result.comparison = verdict.comparison();
  const auto survey = fetch<pb::Survey>(client, status.survey());
  const auto program = fetch<pb::Program>(client, entry.digest());
  result.functions = function_gains(survey, build, backend);
  result.notes.assign(survey.notes().begin(), survey.notes().end());
  note_handlers(result);
  result.recipe.mutable_placed()->MergeFrom(build.placed());
  for (const pb::Placed& placed : build.placed()) result.notes.push_back(describe(placed));
  result.machine_comparison = verdict.machine_comparison();
  if (backend.stack && build.has_linked()) result.stack = backend.stack(program, build);
  if (build.has_linked() && status.status() == "improved") result.proof = build.proof();
  for (const pb::Doubt& doubt : build.proof().taken_back()) {
    result.notes.push_back(
        fmt::format("{}\n  reproducer: {}", describe(doubt),
                    write_doubt(entry.name(), doubt, result.recipe, job.folder).string()));
  }
  for (const pb::Doubt& doubt : build.proof().taken_back())
    result.recipe.add_taken_back(doubt.function());
  if (build.linked().audited())
    result.recipe.set_audited_digest(audited_digest(program.link(), result.recipe, build));
  note_checked(program, build, result.recipe);
  if (build.has_linked()) result.occupants = occupants_of(program, build, backend);
  // A time that is not surely shorter is no result.
  result.has_files = !objective_of(job.job.options()).is_timed() || status.status() == "improved";
  const std::optional<std::string> pipeline = result.pipeline();
  files.write(result.folder / "input.bc", program.content());
  result.headroom = headroom_of(build.linked().content(), regions_of(program.link()));
  if (result.has_files && build.has_linked())
    write_linked(result, survey, build.linked(), program.link().output());
  write_or_remove(files, result.folder / "best.bc", result.has_files, build.bitcode());
  write_or_remove(files, result.folder / "best.o", result.has_files && !build.object().empty(),
                  build.object());
  write_or_remove(files, result.folder / "pipeline.txt", result.has_files && pipeline,
                  pipeline.value_or("") + "\n");
  write_or_remove(files, result.folder / "recipe.json", result.has_files, to_json(result.recipe));
  write_or_remove(files, result.short_recipe(), result.has_files, to_text(result.recipe));
  if (result.has_files && backend.compile_command) {
    const std::string compile =
        backend.compile_command(build.bitcode(), result.recipe, "best.bc") + " -o best.o";
    const std::string opt = "opt" + compile.substr(3, compile.find(' ') - 3);
    result.commands = {pipeline ? opt + " -passes=\"$(cat pipeline.txt)\" input.bc -o best.bc"
                                : "optswarm apply recipe.json input.bc -o best.bc",
                       compile};
    // `llc` cannot make the code generator's choices for single functions.
    if (result.recipe.link()) result.commands = {"optswarm apply recipe.json input.bc -o best.o"};
  }
  return result;
}

std::string winners_csv(const JobResult& result) {
  std::string text =
      csv_line({"program", "objective", "baseline", "best", "ratio", "status", "pipeline"});
  for (const ProgramResult& program : result.programs) {
    const pb::ProgramStatus& status = program.status;
    const auto unless_failed = [&](const std::string& cell) {
      return program.failed() ? "" : cell;
    };
    text += csv_line({status.entry().name(), result.job.options().objective(),
                      unless_failed(std::to_string(status.baseline())),
                      unless_failed(std::to_string(status.best())),
                      unless_failed(fmt::format("{:.6f}", program.ratio())), status.status(),
                      program.pipeline().value_or("")});
  }
  return text;
}

/// For --rules. There is no file unless a recipe has any.
void write_rules(const JobResult& result) {
  google::protobuf::RepeatedPtrField<std::string> all;
  for (const ProgramResult& program : result.programs) {
    google::protobuf::RepeatedPtrField<std::string> own;
    for (const pb::Rule& rule : program.recipe.rules()) *own.Add() = rule.text();
    add_rules(own, all);
  }
  if (!all.empty())
    write_file(result.folder / "rules.txt", fmt::format("{}\n", fmt::join(all, "\n")));
}

}  // namespace

double ProgramResult::ratio() const {
  return status.best() > 0
             ? static_cast<double>(status.baseline()) / static_cast<double>(status.best())
             : 1;
}

std::optional<std::string> ProgramResult::pipeline() const {
  // `opt` cannot spare single functions, unless the pipeline is the baseline itself.
  const bool is_baseline = recipe.scope() == "module" && status.status() != "improved";
  return is_one_pipeline(recipe) || is_baseline ? std::optional(recipe.pipeline()) : std::nullopt;
}

fs::path ProgramResult::short_recipe() const {
  return folder / (status.entry().name() + ".recipe");
}

int JobResult::exit_status() const {
  const auto failures = std::ranges::count_if(programs, &ProgramResult::failed);
  if (failures == 0) return 0;
  return static_cast<int>(std::cmp_equal(failures, programs.size()) ? Exit::kFailed
                                                                    : Exit::kPartial);
}

std::string ProgramResult::outcome() const {
  return status.needs_ms() != 0 ? "not searched" : replace_all(status.status(), "_", " ");
}

std::string JobResult::baseline_name() const {
  if (std::ranges::any_of(programs, [](const ProgramResult& one) { return one.recipe.link(); }))
    return "plain link";
  return objective_of(job.options()).level;
}

std::vector<const ProgramResult*> JobResult::by_gain() const {
  std::vector<const ProgramResult*> sorted;
  sorted.reserve(programs.size());
  for (const ProgramResult& program : programs) sorted.push_back(&program);
  std::ranges::stable_sort(sorted, {}, [](const ProgramResult* one) {
    return one->status.best() - one->status.baseline();
  });
  return sorted;
}

std::pair<int64_t, int64_t> JobResult::totals() const {
  std::pair<int64_t, int64_t> sums;
  for (const ProgramResult& program : programs) {
    if (program.failed()) continue;
    sums.first += program.status.baseline();
    sums.second += program.status.best();
  }
  return sums;
}

std::vector<std::string> JobResult::fit() const {
  std::vector<std::string> lines;
  if (budget) {
    const int64_t spare = static_cast<int64_t>(*budget) - totals().second;
    lines.push_back(
        spare >= 0
            ? fmt::format("It fits the budget of {} bytes, with {} to spare.", *budget, spare)
            : fmt::format("It does not fit the budget of {} bytes: it is {} over.", *budget,
                          -spare));
  }
  for (const ProgramResult& program : programs) {
    const std::string& name = program.status.entry().name();
    if (!program.overflow.empty()) {
      lines.push_back(
          fmt::format("{} does not fit yet, so do not run it: {}", name, program.overflow));
    } else if (!program.baseline_overflow.empty()) {
      lines.push_back(fmt::format("{} now fits. Before: {}", name, program.baseline_overflow));
    }
  }
  return lines;
}

std::string JobResult::unit() const {
  const Objective objective = objective_of(job.options());
  if (objective.is_timed() && !job.options().figure().empty()) return "counts";
  if (!objective.counts_bytes()) return objective.unit;
  const bool ptx = std::ranges::any_of(programs, [](const ProgramResult& program) {
    return program.recipe.target().starts_with("nvptx");
  });
  return ptx ? "PTX instructions" : objective.unit;
}

JobResult write_results(Client& client, const std::string& job, const fs::path& folder,
                        const BackendInfo& backend, std::optional<uint64_t> budget) {
  JobResult result{.job = client.job(job, /*details=*/true),
                   .folder = fs::absolute(folder).lexically_normal(),
                   .budget = budget};
  FileBatch files;
  for (const pb::ProgramStatus& status : result.job.programs()) {
    result.programs.push_back(write_program(client, status, result, backend, files));
    // Its linked file is in place already, and belongs with this recipe.
    if (!result.programs.back().linked.empty()) files.finish();
  }
  files.finish();
  make_folder(result.folder / "crashes");
  write_file(result.folder / "winners.csv", winners_csv(result));
  write_file(result.folder / "choices.csv", choices_csv(result));
  write_rules(result);
  write_file(result.folder / "report.html", report_html(result));
  return result;
}

void record_remote_job(Client& client, const pb::JobSpec& spec, const fs::path& folder) {
  Store store(folder / "run.db");
  pb::JobRecord record;
  *record.mutable_spec() = spec;
  // So that a local run in this folder does not take it up unasked.
  record.set_cancelled(true);
  store.transaction([&] {
    for (const pb::ProgramEntry& entry : spec.programs()) {
      if (!entry.digest().empty() && !store.has_blob(entry.digest()))
        store.put_blob(entry.digest(), client.blob(entry.digest()), std::time(nullptr));
    }
    store.put_job(record);
  });
}

std::optional<pb::JobSpec> recorded_job(const fs::path& folder) {
  std::error_code unused;
  if (!fs::exists(folder / "run.db", unused)) return std::nullopt;
  const std::vector<pb::JobRecord> jobs = Store(folder / "run.db").jobs();
  return jobs.empty() ? std::nullopt : std::optional(jobs.back().spec());
}

}  // namespace optswarm
