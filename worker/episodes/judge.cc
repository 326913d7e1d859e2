#include "worker/episodes/judge.h"

#include <fmt/ranges.h>

#include <cmath>

#include "proto/comparison.h"
#include "proto/digest.h"
#include "system/error.h"
#include "system/text.h"
#include "worker/episodes/narrowing.h"
#include "worker/episodes/refining.h"
#include "worker/session/broken_promise.h"
#include "worker/session/failed_audit.h"

namespace optswarm {
namespace {

constexpr int kTrialPairs = 2;
constexpr int kFinalistPairs = 6;
/// The runs of a decision, and of a shortlist at module scope.
constexpr int kDecidingRuns = 2 * Stopwatch::kDecidingPairs + 8;
/// A time budget gives the decision this share if that is more, since noise can hide a real gain.
constexpr int kDecidingPercent = 8;
constexpr int kMostDecidingPairs = 120;
constexpr int kShortlistRuns = 2 * 3 * kFinalistPairs;
constexpr Millis kCheckTimeout = 10min;
constexpr const char* kBuilding = "the final build";
constexpr const char* kAuditing = "the audit";
constexpr const char* kComparing = "the behaviour check";
constexpr const char* kRunning = "running the machine code";
/// What narrowing may take beyond the budget, so that a small program is always narrowed in full.
constexpr Millis kLeastNarrowing = 2s;
/// What the baseline's check may take however little of the budget is left.
constexpr Millis kLeastFirstCheck = 10s;
constexpr size_t kShownOutput = 2000;
constexpr size_t kLargestSentBaseline = size_t{16} << 20;

struct TooSlow : Error {
  explicit TooSlow(double share)
      : Error(Exit::kFailed,
              fmt::format("it is slower than --max-slowdown allows\nit takes {:.1f}% "
                          "longer than the baseline",
                          100 * share)),
        slowdown(share) {}
  double slowdown;
};

const std::string& tested_file(const pb::Build& build) {
  if (build.has_linked()) return build.linked().content();
  return build.object().empty() ? build.bitcode() : build.object();
}

/// Whether the behaviour check falls to this task of a winner's builds that run at once.
bool has_comparison(const pb::Finalist& task, const pb::Build& build) {
  const bool has_other_bitcode = !build.placed().empty() || !build.proof().taken_back().empty();
  return task.half() == pb::Finalist::COMPARISON &&
         (task.part() != pb::Finalist::BUILD || has_other_bitcode);
}

/// A build that failed has not told them, but its passes on IR can.
std::vector<std::string> searched_flags(Environment& environment, pb::Recipe recipe,
                                        const pb::Verdict& verdict) {
  auto flags = verdict.build().searched_flags();
  try {
    recipe.set_unguarded(true);
    if (verdict.build().bitcode().empty()) flags = environment.optimise(recipe).searched_flags();
  } catch (const Error&) {
    return {};  // Then it fails before any flag counts.
  }
  return {flags.begin(), flags.end()};
}

void take_back(const Culprit& culprit, pb::Verdict& verdict) {
  *verdict.mutable_recipe() = culprit.without;
  pb::Crash& crash = *verdict.mutable_rejected(0);
  crash.set_output(fmt::format("{}\n{}{} is at fault, and is taken back", crash.output(),
                               culprit.choice,
                               culprit.function.empty() ? "" : " on " + culprit.function));
  crash.set_function(culprit.function);
}

}  // namespace

void Judge::check(const pb::Build& build) {
  const pb::SearchOptions& options = environment_->options();
  if (options.check().empty()) return;
  monitor().enter("--check");
  const TempFolder folder;
  const fs::path file =
      folder / (build.has_linked() ? environment_->program().link().output() : "candidate.o");
  if (file.parent_path() != folder.path()) fail("a link's output is named {}", file.string());
  write_scratch(file, tested_file(build));
  // A miscompiled program may never end.
  Millis timeout = check_ms_ ? std::max<Millis>(10s, Millis(20 * *check_ms_)) : kCheckTimeout;
  if (deadline_) {
    const Millis least = check_ms_ ? Millis(3 * *check_ms_) + 2s : kLeastFirstCheck;
    timeout =
        std::min(timeout, std::max(least, std::chrono::ceil<Millis>(*deadline_ - Clock::now())));
  }
  if (options.check_timeout_ms() != 0) timeout = Millis(options.check_timeout_ms());
  const Completed done =
      run_shell(options.check(), file, options.directory(), timeout, {"OPTSWARM_PROGRAM=" + name_});
  check_hung_ = done.timed_out;
  if (done.status != 0)
    fail("--check {}\n{}", done.ending(), trim(done.out + done.err).substr(0, kShownOutput));
}

pb::Prepared Judge::prepare(bool with_heat) {
  pb::Prepared prepared = environment_->prepare();
  pb::Build& build = *prepared.mutable_baseline()->mutable_build();
  pb::Survey& survey = *prepared.mutable_survey();
  const TimePoint begin = Clock::now();
  // A file that overflows its memory cannot be run.
  if (build.linked().overflow().empty())
    with_context("the baseline itself fails the check", [&] { check(build); });
  survey.set_check_ms(survey.check_ms() + to_ms(Clock::now() - begin));
  if (!environment_->options().run().empty()) prepare_runs(prepared, with_heat);
  survey.set_baseline(build.score());
  *survey.mutable_function_scores() = build.function_scores();
  for (const auto& [name, reason] : survey.kept()) {
    if (build.function_scores().contains(name))
      survey.set_outside(survey.outside() + build.function_scores().at(name));
  }
  *survey.mutable_frames() = build.frames();
  *survey.mutable_sections() = build.linked().sections();
  survey.set_overflow(build.linked().overflow());
  return prepared;
}

Stopwatch::Executable Judge::executable_of(const pb::Build& build) {
  monitor().enter("linking");
  return {environment_->executable(build)};
}

void Judge::prepare_runs(pb::Prepared& prepared, bool with_heat) {
  pb::Build& build = *prepared.mutable_baseline()->mutable_build();
  pb::Survey& survey = *prepared.mutable_survey();
  if (!build.linked().overflow().empty())
    fail("the baseline cannot be run: {}", build.linked().overflow());
  const Stopwatch::Executable baseline =
      with_context("the baseline", [&] { return executable_of(build); });
  stopwatch_ =
      std::make_unique<Stopwatch>(*environment_, monitor(), baseline, Stopwatch::Use::kSearch);
  const Clock::duration deciding =
      environment_->options().more_runs().empty()
          ? stopwatch_->baseline_time()
          : Stopwatch(*environment_, monitor(), baseline, Stopwatch::Use::kDecision)
                .baseline_time();
  const Clock::duration share =
      deadline_ ? (*deadline_ - Clock::now()) * kDecidingPercent / 100 : Clock::duration();
  survey.set_check_ms(survey.check_ms() + to_ms(std::clamp(share, kDecidingRuns * deciding,
                                                           2 * kMostDecidingPairs * deciding)));
  if (environment_->options().has_max_slowdown()) {
    survey.set_check_ms(
        survey.check_ms() +
        kUsualSpeedTrials *
            (survey.build_ms() + to_ms(2 * kSpeedTrialPairs * stopwatch_->baseline_time())));
  }
  survey.set_run_us(stopwatch_->baseline_time() / std::chrono::microseconds(1));
  if (baseline.content.size() <= kLargestSentBaseline)
    prepared.mutable_catalog()->set_baseline_executable(baseline.content);
  const bool by_module = environment_->options().scope() == "module";
  if (with_heat || (times_runs() && !by_module)) {
    environment_->profile(
        [&](const std::string& program, const std::vector<std::string>& settings) {
          stopwatch_->exercise({program}, settings);
        },
        prepared);
  }
  if (!times_runs()) return;
  build.set_score(std::llround(stopwatch_->baseline_cost()));
  build.clear_function_scores();
  if (!by_module) return;
  survey.set_check_ms(survey.check_ms() + to_ms(kShortlistRuns * stopwatch_->baseline_time()));
  // Its shortlist builds and links three candidates.
  survey.set_build_ms(2 * survey.build_ms() + 150);
}

Stopwatch& Judge::stopwatch() {
  if (!stopwatch_) {
    Stopwatch::Executable baseline{catalog().baseline_executable()};
    if (baseline.content.empty())
      baseline = executable_of(environment_->prepare().baseline().build());
    stopwatch_ = std::make_unique<Stopwatch>(*environment_, monitor(), std::move(baseline),
                                             Stopwatch::Use::kSearch);
  }
  return *stopwatch_;
}

int64_t Judge::score_of(const pb::Build& build, int pairs) {
  if (!times_runs()) return build.score();
  return std::llround(static_cast<double>(baseline_) /
                      stopwatch().compare(executable_of(build), pairs).speedup());
}

pb::Timing Judge::time_winner(const pb::Build& build) {
  const pb::SearchOptions& options = environment_->options();
  const Stopwatch::Executable winner = executable_of(build);
  std::optional<Stopwatch> held_back;
  if (!options.more_runs().empty()) {
    stopwatch().lap(stopwatch().install(winner, 1));
    held_back.emplace(*environment_, monitor(), stopwatch().baseline(), Stopwatch::Use::kDecision);
  }
  Stopwatch& deciding = held_back ? *held_back : stopwatch();
  // Other programs of the job count on their share of the time that is left.
  const Clock::duration own = deadline_ ? std::min<Clock::duration>(*deadline_ - Clock::now(),
                                                                    Millis(check_ms_.value_or(0)))
                                        : Clock::duration();
  const int64_t affordable = own / (2 * deciding.baseline_time() + 1ms);
  pb::Timing timing =
      deciding.compare(winner, static_cast<int>(std::clamp<int64_t>(
                                   affordable, Stopwatch::kDecidingPairs, kMostDecidingPairs)));
  if (!options.has_max_slowdown()) return timing;
  const auto is_over = [&](double speedup) { return 1 / speedup - 1 > options.max_slowdown(); };
  // To reject it costs builds and bytes, so noise alone must not.
  if (is_over(timing.speedup()) && !is_over(timing.high()))
    timing = deciding.compare(winner, 2 * Stopwatch::kDecidingPairs);
  if (is_over(timing.speedup())) throw TooSlow(1 / timing.speedup() - 1);
  return timing;
}

pb::Crash Judge::rejection(const std::string& stage, const Error& error,
                           const pb::Recipe& recipe) const {
  const std::string message = valid_utf8(error.what());
  pb::Crash crash;
  crash.set_action(stage);
  crash.set_action_index(-1);
  crash.set_cause("a candidate was dropped: " + first_line(message));
  crash.set_output(message.substr(std::min(message.find('\n'), message.size())));
  crash.set_reproducer(environment_->program().content());
  *crash.mutable_recipe() = recipe;
  crash.set_command("optswarm apply recipe.json input.bc -o candidate.o");
  return crash;
}

void Judge::score(pb::Candidate& candidate) {
  candidate.set_built(true);
  try {
    candidate.set_score(
        score_of(environment_->build(environment_->recipe(candidate), false), kTrialPairs));
  } catch (const FailedAudit& failure) {
    candidate.set_score(kInvalidScore);
    if (!dropped_) dropped_ = rejection(kAuditing, failure, environment_->recipe(candidate));
  } catch (const Error&) {
    candidate.set_score(kInvalidScore);
  }
}

pb::Finalist Judge::build_finalist(const pb::Candidate& candidate) {
  return build_finalist(environment_->recipe(candidate), candidate.score());
}

pb::Finalist Judge::build_finalist(pb::Recipe recipe, int64_t estimate) {
  pb::Finalist finalist;
  *finalist.mutable_recipe() = std::move(recipe);
  // What the proof takes back counts against it.
  const pb::Build build = environment_->program().has_link()
                              ? environment_->build_to_ship(finalist.recipe())
                              : environment_->build(finalist.recipe(), false);
  // The decision then builds it again, and tells the user if that has cost all of its gain.
  if (!build.proof().taken_back().empty()) {
    finalist.set_score(std::min(build.score(), estimate));
    return finalist;
  }
  finalist.set_score(score_of(build, kFinalistPairs));
  finalist.set_bitcode_digest(digest_of(build.bitcode()));
  return finalist;
}

pb::Comparison Judge::compare(const pb::Build& build) {
  pb::Comparison comparison = environment_->compare(build);
  if (const pb::FunctionComparison* function = first_difference(comparison))
    fail("{} behaves otherwise than in the input\n{}", function->name(),
         describe_difference(*function));
  return comparison;
}

void Judge::run_machine_code(const pb::Recipe& recipe, pb::Verdict& verdict) {
  pb::Comparison comparison = environment_->run_machine_code(recipe, verdict.build());
  if (comparison.functions().empty()) return;
  *verdict.mutable_machine_comparison() = std::move(comparison);
  if (const pb::FunctionComparison* function = first_difference(verdict.machine_comparison()))
    fail("the machine code of {} behaves otherwise than the stock code generator's\n{}",
         function->name(), describe_difference(*function));
}

void Judge::narrow_in_code(const pb::Recipe& recipe, Clock::duration trial, pb::Verdict& verdict) {
  const pb::FunctionComparison* wrong = first_difference(verdict.machine_comparison());
  if (wrong == nullptr) return;
  verdict.mutable_rejected(0)->set_command(
      "optswarm apply recipe.json input.bc -o wrong.o && llvm-objdump -dr --disassemble-symbols=" +
      shell_quote(wrong->name()) + " wrong.o");
  const auto fails = [&](const pb::Recipe& part) {
    try {
      const pb::Build build = environment_->build(part, /*with_object=*/true);
      return first_difference(environment_->run_machine_code(part, build)) != nullptr;
    } catch (const Error&) {
      return false;
    }
  };
  const TimePoint least = Clock::now() + kLeastNarrowing;
  // One more trial goes to checking what is left of the recipe.
  const auto has_time = [&] {
    return !deadline_ || Clock::now() + trial < std::max(*deadline_ - trial, least);
  };
  const auto& flags = verdict.build().searched_flags();
  if (const auto culprit = find_culprit_in_code(recipe, {flags.begin(), flags.end()}, wrong->name(),
                                                fails, has_time))
    take_back(*culprit, verdict);
}

void Judge::narrow(const pb::Recipe& recipe, const std::string& stage, pb::Verdict& verdict) {
  const auto fails = [&](const pb::Recipe& part) {
    std::optional<pb::Build> build;
    try {
      build = environment_->build(part, /*with_object=*/stage != kComparing);
      if (stage == kComparing) compare(*build);
      if (stage == "--check" && build->linked().overflow().empty()) check(*build);
      return false;
    } catch (const FailedAudit&) {
      return stage == kAuditing;
    } catch (const Error&) {
      return build.has_value() || stage == kBuilding;
    }
  };
  const auto culprit = find_culprit(recipe, searched_flags(*environment_, recipe, verdict), fails);
  if (!culprit) return;
  take_back(*culprit, verdict);
  if (stage != kComparing) return;
  pb::Crash& crash = *verdict.mutable_rejected(0);
  crash.set_command(
      "optswarm apply recipe.json input.bc -o wrong.bc && optswarm compare input.bc wrong.bc");
  try {
    const std::string before =
        environment_->build(culprit->before, /*with_object=*/false).bitcode();
    if (const auto command = environment_->pass_command(culprit->choice); !command.empty()) {
      crash.set_reproducer(before);
      crash.set_command(command + " -o wrong.bc && optswarm compare input.bc wrong.bc");
      crash.clear_recipe();
    }
  } catch (const Error&) {
    return;  // The recipe still shows it.
  }
}

void Judge::narrow_in_build(const pb::Recipe& recipe, const Error& error, pb::Verdict& verdict) {
  const auto* broken = dynamic_cast<const BrokenPromise*>(&error);
  if (broken == nullptr) return narrow(recipe, kBuilding, verdict);
  if (catalog().tails().empty()) return;
  std::vector<std::string> ending;
  for (const uint32_t action : catalog().tails(0).actions())
    ending.push_back(catalog().actions(static_cast<int>(action)).pipeline());
  const auto builds = [&](const pb::Recipe& part) {
    try {
      environment_->build(part, /*with_object=*/true);
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  if (const auto culprit = find_culprit_near(recipe, broken->functions,
                                             fmt::format("{}", fmt::join(ending, ",")), builds))
    take_back(*culprit, verdict);
}

pb::Verdict Judge::verify(const pb::Finalist& finalist) {
  pb::Verdict verdict;
  pb::Build& build = *verdict.mutable_build();
  // Without a catalog the recipe comes from a file. It has no other half, and none takes its place.
  const bool searches = !catalog().actions().empty();
  std::string stage = kBuilding;
  const TimePoint begin = Clock::now();
  try {
    build = finalist.part() == pb::Finalist::IR ? environment_->optimise(finalist.recipe())
                                                : environment_->build_to_ship(finalist.recipe());
    // Without a digest, this build is only the first of two, or one of two that run at once.
    const bool second = !finalist.bitcode_digest().empty();
    stage = "the replay";
    if (second && (digest_of(build.bitcode()) != finalist.bitcode_digest() ||
                   (!times_runs() && build.score() != finalist.score())))
      fail("it gave other code than the first build");
    const bool runs = (second || finalist.half() == pb::Finalist::COMMANDS) &&
                      !environment_->options().run().empty() && build.linked().overflow().empty();
    // A winner that is too slow is spared the checks.
    const bool runs_first = runs && environment_->options().has_max_slowdown();
    stage = "--run";
    if (runs_first) *verdict.mutable_timing() = time_winner(build);
    stage = kComparing;
    if ((second || has_comparison(finalist, build)) && !environment_->options().no_compare())
      *verdict.mutable_comparison() = compare(build);
    const bool runs_commands = second || finalist.half() == pb::Finalist::COMMANDS;
    const bool is_alone = finalist.half() == pb::Finalist::COMPARISON && !searches;
    stage = kRunning;
    if ((runs_commands || is_alone) && !environment_->options().no_compare())
      run_machine_code(finalist.recipe(), verdict);
    if (runs_commands) {
      stage = "--check";
      if (build.linked().overflow().empty()) check(build);
      stage = "--run";
      if (runs && !runs_first) *verdict.mutable_timing() = time_winner(build);
      if (times_runs()) {
        build.set_score(std::llround(static_cast<double>(baseline_) / verdict.timing().speedup()));
        build.clear_function_scores();
        if (!(verdict.timing().low() > 1)) return verdict;
      }
    }
    *verdict.mutable_recipe() = finalist.recipe();
  } catch (const Error& error) {
    if (dynamic_cast<const FailedAudit*>(&error) != nullptr) stage = kAuditing;
    pb::Crash& crash = *verdict.add_rejected() = rejection(stage, error, finalist.recipe());
    crash.set_object(build.has_linked() ? build.linked().content() : build.object());
    if (stage == "--check")
      crash.set_command(replace_all(environment_->options().check(), "{}", "candidate.o"));
    crash.set_miscompiled(stage == kComparing || stage == kRunning);
    if (stage == kRunning) narrow_in_code(finalist.recipe(), Clock::now() - begin, verdict);
    // The decision has no use for a half that was not built.
    if (stage == kBuilding && searches && finalist.half() == pb::Finalist::HALF_UNSPECIFIED)
      narrow_in_build(finalist.recipe(), error, verdict);
    // Narrowing a check that hangs would take many times its limit.
    if (stage == kComparing || (stage == kAuditing && searches) ||
        (stage == "--check" && !check_hung_))
      narrow(finalist.recipe(), stage, verdict);
    crash.set_exhausted(check_hung_);
    if (const auto* slow = dynamic_cast<const TooSlow*>(&error)) {
      std::optional<pb::Recipe> faster;
      if (!is_late() || !std::exchange(sped_up_late_, true))
        faster = sped_up(*this, finalist.recipe(), build, slow->slowdown);
      if (faster) *verdict.mutable_recipe() = std::move(*faster);
      crash.set_exhausted(!faster);
    }
  }
  return verdict;
}

}  // namespace optswarm
