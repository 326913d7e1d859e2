#pragma once

#include <string>
#include <vector>

#include "compiler/choices/action_space.h"

namespace optswarm {

struct Translation {
  /// Module pipelines, in order.
  std::vector<std::string> steps;
  /// Flags whose passes this LLVM no longer has.
  std::vector<std::string> gone;
};

/// The passes of an `opt` command line: today's -passes=, or LLVM 10's flags such as -mem2reg.
Translation translate_opt_command(const std::string& command, const ActionSpace& space);

}  // namespace optswarm
