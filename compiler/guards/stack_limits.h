// Holds each function's use of the stack to the baseline's.
#pragma once

#include <llvm/IR/Module.h>

#include <cstdint>
#include <optional>
#include <string>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The default of --max-stack-growth, in bytes.
inline constexpr uint32_t kUsualStackGrowth = 64;

using Frames = google::protobuf::Map<std::string, int64_t>;
using BaselineFunctions = google::protobuf::Map<std::string, pb::BaselineFunction>;

/// Notes the frame, the recursion and the tail calls of the baseline's functions.
void note_stack_use(llvm::Module& input, const llvm::Module& baseline, const Frames& frames,
                    BaselineFunctions& functions);

/// A function's fixed stack variables, which stand for its frame where no code is generated.
int64_t variable_bytes(const llvm::Function& function);

class StackLimits {
 public:
  /// With no `functions`, it has no objection to anything. They must outlive it.
  StackLimits(const BaselineFunctions& functions, uint32_t growth);

  /// For speed under an operating system, where inlining is the point and stacks have megabytes.
  static StackLimits for_speed(const BaselineFunctions& functions);

  /// Why `function`, whose frame has so many bytes, may overflow a stack that the baseline's fits.
  [[nodiscard]] std::optional<std::string> objection(const llvm::Function& function,
                                                     int64_t frame) const;
  /// The largest frame to which there is no objection; nothing if there is one to any.
  [[nodiscard]] std::optional<int64_t> limit_for(const llvm::Function& function) const;

 private:
  /// The baseline's frame, and the limit.
  [[nodiscard]] std::pair<int64_t, int64_t> bounds(const llvm::Function& function) const;
  /// A callee that the baseline only jumps to, and `function` calls.
  [[nodiscard]] std::optional<std::string> lost_jump(const llvm::Function& function) const;

  const BaselineFunctions& functions_;
  int64_t growth_;
  int64_t recursive_growth_;
  /// Inlined code may call what its new host only jumped to.
  bool only_needs_one_jump_ = false;
  /// Stands in for the frame of a function that the baseline has inlined.
  int64_t largest_ = 0;
};

}  // namespace optswarm
