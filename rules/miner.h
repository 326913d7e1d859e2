// The superoptimiser: it tries all code that is shorter than a window, the shortest first. What
// agrees with the window on test inputs goes to Z3, whose counterexamples become test inputs.
//
// It only tries the window's own registers, and numbers that a Formula makes of the window's. So
// what it finds is already a rule for other registers and numbers.
#pragma once

#include "rules/rule.h"

namespace optswarm::rules {

/// So many instructions take about a twentieth of a second to try.
inline constexpr int64_t kUsualEffort = 1'500'000;

struct Find {
  /// Its example may be a part of the window.
  std::optional<Rule> rule;
  /// There is no rule, and more effort might find one.
  bool was_cut_short = false;
};

/// The same window and effort give the same find.
Find mine(const Window& window, int64_t effort = kUsualEffort);

}  // namespace optswarm::rules
