// The sentence that says what was checked of a job's winners, and what was not.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "client/results.h"
#include "proto/comparison.h"
#include "proto/machine_checks.h"

namespace optswarm {
namespace {

/// The winners of which something holds.
class Share {
 public:
  template <class Predicate>
  Share(const std::vector<const ProgramResult*>& winners, const Predicate& holds)
      : count_(std::ranges::count_if(winners, [&](const auto* one) { return holds(*one); })),
        total_(std::ssize(winners)) {}

  [[nodiscard]] bool any() const { return count_ > 0; }
  [[nodiscard]] bool all() const { return count_ == total_; }
  /// What limits a claim to them.
  [[nodiscard]] std::string limit() const {
    return all() ? "" : fmt::format(" (for {} of the {} winners)", count_, total_);
  }

 private:
  ptrdiff_t count_;
  ptrdiff_t total_;
};

struct Claims {
  std::vector<std::string> checked{
      "each winner was rebuilt in a fresh process, passes the verifier and keeps its exported "
      "symbols"};
  std::vector<std::string> unchecked{};
};

void add_audit(const std::vector<const ProgramResult*>& winners, Claims& claims) {
  const Share audited(winners, [](const ProgramResult& one) { return one.audited; });
  const Share unaudited(
      winners, [](const ProgramResult& one) { return !one.linked.empty() && !one.audited; });
  if (audited.any()) {
    claims.checked.push_back(
        "its link passed an audit against the stock link's members, order, placement, exports and "
        "headers" +
        audited.limit());
  }
  if (unaudited.any()) {
    claims.unchecked.push_back("its link, which was not audited against the stock link" +
                               unaudited.limit());
  }
}

/// Returns whether a command of the user's has run any winner.
bool add_commands(const std::vector<const ProgramResult*>& winners,
                  const pb::SearchOptions& options, Claims& claims) {
  if (options.check().empty() && options.run().empty()) return false;
  const Share run(winners, [](const ProgramResult& one) { return one.overflow.empty(); });
  if (run.any() && !options.check().empty())
    claims.checked.push_back("it passes your --check" + run.limit());
  if (run.any() && !options.run().empty())
    claims.checked.push_back("under your --run it prints what the baseline prints" + run.limit());
  if (!run.all())
    claims.unchecked.emplace_back(
        "a file that does not fit its memory, which your command never ran");
  return run.any();
}

/// Returns whether the behaviour check has run enough of the IR to speak of.
bool add_comparison(const std::vector<const ProgramResult*>& winners, Claims& claims) {
  pb::Comparison all;
  for (const ProgramResult* winner : winners) all.MergeFrom(winner->comparison);
  if (all.functions().empty()) return false;
  const Share compared(
      winners, [](const ProgramResult& one) { return !one.comparison.functions().empty(); });
  const Extent extent = extent_of(all);
  if (extent.any) {
    claims.checked.push_back(
        fmt::format("its IR behaves as the input's on generated inputs{}{} ({})", extent.limit,
                    compared.limit(), summary_of(all)));
  }
  if (!extent.rest.empty()) claims.unchecked.push_back(extent.rest);
  if (!compared.all())
    claims.unchecked.emplace_back("the IR of the winners that were not compared");
  return extent.any;
}

MachineChecks machine_checks_of(const std::vector<ProgramResult>& programs) {
  MachineChecks checks;
  for (const ProgramResult& program : programs) {
    if (program.proof) checks.add(*program.proof, program.machine_comparison);
  }
  return checks;
}

}  // namespace

std::string JobResult::machine_verdict() const { return machine_checks_of(programs).verdict(); }

std::string JobResult::checks() const {
  std::vector<const ProgramResult*> winners;
  for (const ProgramResult& program : programs) {
    if (program.status.status() == "improved") winners.push_back(&program);
  }
  if (winners.empty()) return "Checked: nothing, since no program changed.";
  Claims claims;
  add_audit(winners, claims);
  const bool ran = add_commands(winners, job.options(), claims);
  const bool compared = add_comparison(winners, claims);
  if (ran) {
    claims.unchecked.emplace_back(compared
                                      ? "behaviour that neither these inputs nor your command test"
                                      : "behaviour that your command does not test");
  } else if (machine_checks_of(programs).run_share() > 0) {
    claims.unchecked.emplace_back("behaviour that generated inputs do not test (see --check)");
  } else {
    claims.unchecked.emplace_back(
        compared ? "the code generator's work, since the machine code was never run (see --check)"
                 : "its behaviour; it was never run (see --check)");
  }
  return fmt::format("Checked: {}. Not checked: {}.", fmt::join(claims.checked, "; "),
                     fmt::join(claims.unchecked, "; "));
}

}  // namespace optswarm
