// Many formulas give a number of the shorter code by chance: 2 is y, x+1 and ctz(z). This picks
// those with which a rule also holds for other numbers.
#pragma once

#include "rules/rule.h"

namespace optswarm::rules {

/// Each number of `shorter` must be what one of `likely_formulas` makes of the window's.
Rule generalised(const Window& window, const Sequence& shorter);

}  // namespace optswarm::rules
