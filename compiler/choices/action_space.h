#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/choices/targets.h"
#include "compiler/passes/pass_runner.h"
#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The passes that the linked LLVM offers for a target, and how each is written as an action.
class ActionSpace {
 public:
  struct Pass {
    enum class Kind : uint8_t { kModule, kCallGraph, kFunction, kLoop };
    std::string name;
    Kind kind;
  };

  ActionSpace(PassRunner& runner, const TargetProfile& profile);

  /// Every IR pass that LLVM lists, fit or not.
  [[nodiscard]] const std::vector<Pass>& passes() const { return passes_; }

  /// Whether a pass, with or without parameters, belongs to the default space.
  [[nodiscard]] bool admits(const std::string& pass) const;

  /// The default space.
  [[nodiscard]] std::vector<pb::Action> actions() const;

  /// An action for a pass with or without parameters, or for a pipeline of any level. Throws a
  /// usage Error with LLVM's words if the text is not valid.
  [[nodiscard]] pb::Action action_for(const std::string& text) const;

  /// The single passes of a function pipeline that the space admits, in order, without the
  /// parameters that only repeat a default.
  [[nodiscard]] std::vector<std::string> flatten(const std::string& function_pipeline) const;

 private:
  [[nodiscard]] const Pass* find(const std::string& text) const;
  [[nodiscard]] std::string shorten(const std::string& pass) const;

  PassRunner& runner_;
  const TargetProfile& profile_;
  std::vector<Pass> passes_;
};

/// "licm" of "licm<allowspeculation>", and "function" of "function<eager-inv>(sroa)".
std::string pass_name(std::string_view step);

/// What stands between a step's outer parentheses; empty if it has none.
std::string nested_pipeline(std::string_view step);

}  // namespace optswarm
