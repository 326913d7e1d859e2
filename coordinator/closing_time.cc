// The checks do a fixed amount of work whatever the clock says, so their time has to be foreseen.
// It is counted in builds, which follow the machine's speed: a link's in those of a
// result, as its first surveys have measured them, and a unit's in those of its baseline. The
// constants are from the CPU time of the stages for the linked benchmarks, on Cortex-M4 and x86-64.
#include "coordinator/closing_time.h"

#include <algorithm>
#include <cmath>

#include "proto/options.h"

namespace optswarm {
namespace {

/// A check's work grows with the program, up to a limit.
struct Cost {
  double builds;
  /// The limit is like that of building so many bytes of code.
  double most_bytes;
};
constexpr Cost kComparingUnit{.builds = 1.5, .most_bytes = 340'000};
/// Few of a link's functions can be called from outside, and the others take more runs to reach.
constexpr Cost kComparingLink{.builds = 2.5, .most_bytes = 520'000};
/// The emulated targets have denser code, which takes longer to generate.
constexpr Cost kComparingDenseLink{.builds = 1.8, .most_bytes = 210'000};
constexpr Cost kEmulating{.builds = 1, .most_bytes = 30'000};
/// A winner's builds have the proof, and the passes across functions that a survey goes without.
constexpr double kProvedBuild = 1.1;
/// The passes on IR, without the code generator.
constexpr double kPasses = 0.35;
/// The build that the machine code is run against has neither passes on IR nor ours.
constexpr double kReferenceBuild = 0.45;
/// Each function's passes run once more, to see which of them change it.
constexpr double kVettingUnit = 0.5;
constexpr double kVettingLink = 0.2;
/// A link of up to about so many bytes is also built without each of our passes.
constexpr double kTrimmedBytes = 20'000;
constexpr double kTrimming = 3;
/// A result's build has our passes on machine code, and its functions' own passes.
constexpr double kBuildPerBaseline = 1.5;
/// The first survey has more passes than most results, and the second may find its sizes cached.
constexpr double kBuildPerLongestSeed = 0.85;
/// The rest of a slice's time goes to reading its functions and to filling cold caches.
constexpr double kWarmShare = 0.8;
/// Load that is older than so much work fades. It is about as long as the steps to be foreseen.
constexpr double kLoadMemoryUs = 15e6;
/// A slot's first lease also starts a sandbox and opens the program, which is no load.
constexpr double kOpeningUs = 250e3;
constexpr double kMostLoad = 1000;
constexpr Millis kNewSandbox = 70ms;
/// Small units are checked in copies of one sandbox, where they are enough for it to matter.
constexpr Millis kCopiedSandbox = 15ms;
constexpr uint64_t kSmallBuildMs = 200;

Millis times(double factor, Millis time) {
  return Millis(std::llround(factor * static_cast<double>(time.count())));
}

double own_bytes(const pb::Survey& survey) {
  return static_cast<double>(std::max<int64_t>(survey.baseline() - survey.outside(), 1));
}

double builds_for(Cost cost, const pb::Survey& survey) {
  return std::min(cost.builds, cost.most_bytes / own_bytes(survey));
}

/// The parts of a search's last steps.
struct Steps {
  Millis vetting;
  Millis build;
  Millis passes;
  Millis comparing;
  Millis emulating{};
};

Steps steps_of_link(const pb::Survey& survey, const BuildTimes& builds) {
  const bool is_emulated =
      survey.target().starts_with("thumb") || survey.target().starts_with("riscv");
  const double comparing = builds_for(is_emulated ? kComparingDenseLink : kComparingLink, survey);
  const double emulating = is_emulated ? kReferenceBuild + builds_for(kEmulating, survey) : 0;
  const double trimming = own_bytes(survey) <= kTrimmedBytes ? kTrimming : 0;
  const Millis usual = builds.usual(survey);
  return {.vetting = times(kVettingLink + trimming, usual),
          .build = times(kProvedBuild, std::max(usual, builds.latest())),
          .passes = times(kPasses, usual),
          .comparing = times(comparing, usual),
          .emulating = times(emulating, usual)};
}

Steps steps_of_unit(const pb::Survey& survey, const BuildTimes& builds) {
  const Millis usual(survey.build_ms());
  return {.vetting = times(kVettingUnit, usual),
          .build = std::max(usual, usual / 2 + builds.latest()),
          .passes = usual / 2,
          .comparing = times(builds_for(kComparingUnit, survey), usual)};
}

Millis longest_line(const Steps& steps, bool at_once, bool apart) {
  if (!at_once) return 2 * steps.build + steps.comparing + steps.emulating;
  return std::max((apart ? steps.passes : steps.build) + steps.comparing,
                  steps.build + steps.emulating);
}

}  // namespace

void BuildTimes::note_load(const pb::LeaseResult& result, uint64_t slots) {
  double cpu_us = 0;
  for (const pb::Outcome& outcome : result.outcomes()) {
    // One that crashed or was ended has not told its time.
    if (outcome.busy_us() == 0 || result.handed_back()) return;
    cpu_us += static_cast<double>(outcome.busy_us());
  }
  if (cpu_us == 0) return;
  auto wall_us = static_cast<double>(result.busy_us());
  if (leases_++ < slots) wall_us = std::max(cpu_us, wall_us - kOpeningUs);
  const double kept = std::exp(-wall_us / kLoadMemoryUs);
  recent_wall_us_ = kept * recent_wall_us_ + wall_us;
  recent_cpu_us_ = kept * recent_cpu_us_ + cpu_us;
}

double BuildTimes::load() const {
  return recent_cpu_us_ > 0 ? std::clamp(recent_wall_us_ / recent_cpu_us_, 1.0, kMostLoad) : 1;
}

uint64_t BuildTimes::wall_us(uint64_t cpu_us) const {
  return std::llround(load() * static_cast<double>(cpu_us));
}

Millis BuildTimes::latest() const { return times(load(), latest_); }

void BuildTimes::note_seed_work(uint64_t place, uint64_t busy_us, bool is_slice) {
  open_us_[place] += is_slice ? std::llround(kWarmShare * static_cast<double>(busy_us)) : busy_us;
}

void BuildTimes::note(uint64_t place, const pb::ModuleEpisode& episode, uint64_t busy_us) {
  if (episode.kind() == pb::ModuleEpisode::BUILD) {
    latest_ = Millis(busy_us / 1000 / (episode.trials() + (episode.only_edits() ? 0 : 1)));
  } else if (episode.phase() == pb::FunctionScopeState::SEEDS) {
    const Millis seed(std::exchange(open_us_[place], 0) / 1000);
    ++seeds_;
    all_seeds_ += seed;
    longest_seed_ = std::max(longest_seed_, seed);
  }
}

Millis BuildTimes::usual(const pb::Survey& survey) const {
  // A moment of other load must not keep a link from its first survey.
  const Millis baseline(survey.build_cpu_ms() != 0 ? survey.build_cpu_ms() : survey.build_ms());
  if (all_seeds_ == 0ms) return times(kBuildPerBaseline, baseline);
  return times(load(), std::max(all_seeds_ / seeds_, times(kBuildPerLongestSeed, longest_seed_)));
}

Millis time_to_close(const pb::Survey& survey, const pb::SearchOptions& options, bool at_once,
                     const BuildTimes& builds, bool apart) {
  const bool is_link = !survey.sections().empty();
  const bool is_small = !is_link && !runs_commands(options) && survey.build_cpu_ms() != 0 &&
                        survey.build_cpu_ms() <= kSmallBuildMs;
  Steps steps = is_link ? steps_of_link(survey, builds) : steps_of_unit(survey, builds);
  if (options.no_compare()) steps.comparing = steps.emulating = 0ms;
  return steps.vetting + longest_line(steps, at_once, apart) + Millis(survey.check_ms()) +
         (is_small ? kCopiedSandbox : kNewSandbox);
}

Millis tolerance_of(Millis budget) { return std::max<Millis>(2s, budget / 20); }

}  // namespace optswarm
