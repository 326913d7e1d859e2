// The worst-case stack of a link, beside the stock link's: its report, and --max-stack.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// BackendInfo::stack. Empty unless the build is a linked file whose code can be read.
std::vector<pb::EntryStack> stack_report(const pb::Program& program, const pb::Build& build);

/// Holds the links of one program to Recipe.max_stack.
class StackBound {
 public:
  StackBound();
  ~StackBound();

  /// Returns whether `file` keeps the recipe's bound, if that has one. If not, fences the functions
  /// that have grown, in Recipe.placed; `round` counts how often that was done before. Throws
  /// FailedAudit if that cannot help. `program` must be the same each time, and outlive it.
  bool accepts(const pb::Program& program, const pb::LinkedFile& file, pb::Recipe& recipe,
               int round);

  /// Throws a usage Error unless the program is a link whose stack can be worked out.
  static void require_readable(const pb::Program& program);

 private:
  struct Stock;
  std::unique_ptr<Stock> stock_;
};

}  // namespace optswarm
