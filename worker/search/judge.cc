#include "worker/search/judge.h"

#include <cmath>

#include "proto/comparison.h"
#include "proto/digest.h"
#include "system/error.h"
#include "system/text.h"
#include "worker/search/narrowing.h"

namespace optswarm {
namespace {

constexpr int kTrialPairs = 2;
constexpr int kFinalistPairs = 6;
/// The runs of the last stages, for three finalists.
constexpr int kClosingRuns = 2 * (3 * kFinalistPairs + Stopwatch::kDecidingPairs) + 8;
constexpr Millis kCheckTimeout = 10min;
constexpr const char* kComparing = "the behaviour check";
/// What the baseline's check may take however little of the budget is left.
constexpr Millis kLeastFirstCheck = 10s;
constexpr size_t kShownOutput = 2000;

const std::string& tested_file(const pb::Build& build) {
  if (build.has_linked()) return build.linked().content();
  return build.object().empty() ? build.bitcode() : build.object();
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

pb::Prepared Judge::prepare() {
  pb::Prepared prepared = environment_->prepare();
  pb::Build& build = *prepared.mutable_baseline()->mutable_build();
  pb::Survey& survey = *prepared.mutable_survey();
  const TimePoint begin = Clock::now();
  // A file that overflows its memory cannot be run.
  if (build.linked().overflow().empty())
    with_context("the baseline itself fails the check", [&] { check(build); });
  survey.set_check_ms(to_ms(Clock::now() - begin));
  if (times_runs()) {
    stopwatch_ = std::make_unique<Stopwatch>(*environment_, monitor(), build.object());
    build.set_score(std::chrono::nanoseconds(stopwatch_->baseline_time()).count());
    build.clear_function_scores();
    survey.set_check_ms(survey.check_ms() + to_ms(kClosingRuns * stopwatch_->baseline_time()));
    // A candidate is also linked.
    survey.set_build_ms(2 * survey.build_ms() + 150);
  }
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

int64_t Judge::score_of(const pb::Build& build, int pairs, pb::Timing* timing) {
  if (!times_runs()) return build.score();
  if (!stopwatch_) {
    stopwatch_ = std::make_unique<Stopwatch>(*environment_, monitor(),
                                             environment_->prepare().baseline().build().object());
  }
  const pb::Timing measured = stopwatch_->compare(build.object(), pairs);
  if (timing != nullptr) *timing = measured;
  return std::llround(static_cast<double>(baseline_) / measured.speedup());
}

void Judge::score(pb::Candidate& candidate) {
  candidate.set_built(true);
  try {
    candidate.set_score(
        score_of(environment_->build(environment_->recipe(candidate), false), kTrialPairs));
  } catch (const Error&) {
    candidate.set_score(kInvalidScore);
  }
}

pb::Finalist Judge::build_finalist(const pb::Candidate& candidate) {
  pb::Finalist finalist;
  *finalist.mutable_recipe() = environment_->recipe(candidate);
  const pb::Build build = environment_->build(finalist.recipe(), false);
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

void Judge::narrow(const pb::Recipe& recipe, const std::string& stage, pb::Verdict& verdict) {
  const auto fails = [&](const pb::Recipe& part) {
    std::optional<pb::Build> build;
    try {
      build = environment_->build(part, /*with_object=*/stage != kComparing);
      if (stage == kComparing) compare(*build);
      if (stage != kComparing && build->linked().overflow().empty()) check(*build);
      return false;
    } catch (const Error&) {
      return build.has_value();
    }
  };
  const auto& flags = verdict.build().searched_flags();
  const auto culprit = find_culprit(recipe, {flags.begin(), flags.end()}, fails);
  if (!culprit) return;
  *verdict.mutable_recipe() = culprit->without;
  pb::Crash& crash = *verdict.mutable_rejected(0);
  crash.set_output(fmt::format("{}\n{}{} is at fault, and is taken back", crash.output(),
                               culprit->choice,
                               culprit->function.empty() ? "" : " on " + culprit->function));
  crash.set_function(culprit->function);
  if (stage != kComparing) return;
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

pb::Verdict Judge::verify(const pb::Finalist& finalist) {
  pb::Verdict verdict;
  pb::Build& build = *verdict.mutable_build();
  std::string stage = "the final build";
  try {
    build = environment_->build(finalist.recipe(), /*with_object=*/true);
    // Without a digest, this build is only the first of two.
    if (!finalist.bitcode_digest().empty()) {
      stage = "the replay";
      if (digest_of(build.bitcode()) != finalist.bitcode_digest() ||
          (!times_runs() && build.score() != finalist.score())) {
        fail("it gave other code than the first build");
      }
      stage = kComparing;
      if (!environment_->options().no_compare()) *verdict.mutable_comparison() = compare(build);
      stage = "--check";
      if (build.linked().overflow().empty()) check(build);
      if (times_runs()) {
        stage = "--run";
        build.set_score(score_of(build, Stopwatch::kDecidingPairs, verdict.mutable_timing()));
        build.clear_function_scores();
        if (!(verdict.timing().low() > 1)) return verdict;
      }
    }
    *verdict.mutable_recipe() = finalist.recipe();
  } catch (const Error& error) {
    const std::string message = valid_utf8(error.what());
    pb::Crash& crash = *verdict.add_rejected();
    crash.set_action(stage);
    crash.set_action_index(-1);
    crash.set_cause("a candidate was dropped: " + first_line(message));
    crash.set_output(message.substr(std::min(message.find('\n'), message.size())));
    crash.set_reproducer(environment_->program().content());
    crash.set_object(build.has_linked() ? build.linked().content() : build.object());
    *crash.mutable_recipe() = finalist.recipe();
    crash.set_command("optswarm apply recipe.json input.bc -o candidate.o");
    if (stage == "--check")
      crash.set_command(replace_all(environment_->options().check(), "{}", "candidate.o"));
    crash.set_miscompiled(stage == kComparing);
    // Narrowing a check that hangs would take many times its limit.
    if (stage == kComparing || (stage == "--check" && !check_hung_))
      narrow(finalist.recipe(), stage, verdict);
    crash.set_exhausted(check_hung_);
  }
  return verdict;
}

}  // namespace optswarm
