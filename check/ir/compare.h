// The behaviour check: runs two versions of each function on the same generated inputs.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Module.h>

#include <functional>
#include <optional>

#include "proto/program.pb.h"
#include "proto/versions.h"
#include "system/units.h"

namespace optswarm::check {

struct CompareOptions {
  /// Without one, it does a fixed amount of work, and repeats exactly.
  std::optional<TimePoint> deadline{};
  /// Runs a module pipeline. Stock passes then tell which inputs an internal function cannot have.
  std::function<void(const std::string&, llvm::Module&)> run_passes;
  /// Is called before each function.
  std::function<void(llvm::StringRef)> progress{};
};

/// One entry for each function that `first` defines, so the blocks are all that it has. One that
/// `second` has inlined is compared through its callers, and one with another signature through the
/// old one. Without a deadline it ends at the first difference. The modules must be of one context
/// and target.
pb::Comparison compare_modules(const llvm::Module& first, const llvm::Module& second,
                               const CompareOptions& options);

struct LoneComparison {
  pb::FunctionComparison result;
  /// Whether the runs took in each block of the first version that the second does not have.
  bool ran_changes = false;
};

/// For a function that is alone in its module, before and after passes that see only it. Any input
/// is then fair. It repeats exactly.
LoneComparison compare_functions(const llvm::Function& first, const llvm::Function& second);

}  // namespace optswarm::check
