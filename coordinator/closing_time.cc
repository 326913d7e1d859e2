// The checks do a fixed amount of work whatever the clock says, so their time has to be foreseen.
// It is counted in builds of the baseline, which follow the machine's speed and load. The constants
// are from the CPU time of the stages for Lua and stb_image, on Cortex-M4 and x86-64.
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
/// Few of a link's functions can be called from outside, and the others take more runs to reach.
constexpr Cost kComparingLink{.builds = 7, .most_bytes = 340'000};
constexpr Cost kComparingUnit{.builds = 1.5, .most_bytes = 340'000};
constexpr Cost kEmulating{.builds = 3, .most_bytes = 100'000};
/// The build that the machine code is run against has no passes on IR.
constexpr double kReferenceBuild = 0.7;
/// With our passes on machine code, the proof, the link and its audit.
constexpr double kLinkBuild = 1.3;
/// Each function's passes run once more, to see which of them change it.
constexpr double kVetting = 0.5;
constexpr Millis kNewSandbox = 70ms;
/// Small units are checked in copies of one sandbox, where they are enough for it to matter.
constexpr Millis kCopiedSandbox = 15ms;
constexpr uint64_t kSmallBuildMs = 200;

double builds_for(Cost cost, const pb::Survey& survey) {
  const auto bytes =
      static_cast<double>(std::max<int64_t>(survey.baseline() - survey.outside(), 1));
  return std::min(cost.builds, cost.most_bytes / bytes);
}

bool is_emulated(const std::string& target) {
  return target.starts_with("thumb") || target.starts_with("riscv");
}

}  // namespace

Millis time_to_close(const pb::Survey& survey, const pb::SearchOptions& options, bool at_once,
                     Millis latest_build) {
  const bool is_link = !survey.sections().empty();
  const auto usual = static_cast<double>(survey.build_ms());
  // The latest build had its functions' passes cached.
  const double build = std::max((is_link ? kLinkBuild : 1) * usual,
                                usual / 2 + static_cast<double>(latest_build.count()));
  const double comparing = builds_for(is_link ? kComparingLink : kComparingUnit, survey);
  const double emulating = is_link && is_emulated(survey.target())
                               ? kReferenceBuild + builds_for(kEmulating, survey)
                               : 0;
  const double checks = at_once ? std::max(comparing, emulating) : comparing + emulating;
  const double all =
      (at_once ? 1 : 2) * build + (kVetting + (options.no_compare() ? 0 : checks)) * usual;
  const bool is_small = !is_link && !runs_commands(options) && survey.build_cpu_ms() != 0 &&
                        survey.build_cpu_ms() <= kSmallBuildMs;
  return Millis(std::llround(all) + survey.check_ms()) + (is_small ? kCopiedSandbox : kNewSandbox);
}

Millis tolerance_of(Millis budget) { return std::max<Millis>(2s, budget / 20); }

}  // namespace optswarm
