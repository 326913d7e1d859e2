#include "compiler/gym/llvm_session.h"

#include <fmt/format.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "compiler/checks/comparing.h"
#include "compiler/emit/object_size.h"
#include "compiler/gym/legacy_flags.h"
#include "compiler/gym/observations.h"
#include "compiler/ir/extract.h"
#include "compiler/ir/features.h"
#include "compiler/lab/llvm_lab.h"
#include "compiler/passes/pass_table.h"
#include "proto/comparison.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {

LlvmSession::LlvmSession(Toolchain& tools, SessionMemory& memory,
                         std::shared_ptr<SessionOrigin> origin, const llvm::Module& from)
    : tools_(tools), memory_(memory), origin_(std::move(origin)), module_(llvm::CloneModule(from)) {
  ++origin_->copies;
}

PassRunner& LlvmSession::runner() {
  if (!runner_) runner_ = std::make_unique<PassRunner>(*tools_.machine);
  return *runner_;
}

uint64_t LlvmSession::function_hash(const llvm::Function& function) {
  std::optional<uint64_t>& hash = functions_[&function].hash;
  if (!hash) hash = origin_->hasher.hash(function);
  return *hash;
}

uint64_t LlvmSession::module_hash() {
  uint64_t hash = origin_->hasher.hash_globals(*module_);
  for (const llvm::Function& function : *module_) {
    if (!function.isDeclaration()) hash += function_hash(function);
  }
  return hash;
}

bool LlvmSession::apply(uint32_t index) {
  const pb::Action& action = tools_.action(index);
  tools_.before_passes(action.pipeline(), *module_);
  bool changed = false;
  if (!action.function_pipeline().empty()) {
    changed = apply_to_functions(action, index);
  } else {
    const bool known = idle_.contains(index);
    tools_.monitor.count_step(known);
    changed = !known && apply_to_module(action);
    if (!changed) idle_.insert(index);
  }
  pipeline_ += (pipeline_.empty() ? "" : ",") + action.pipeline();
  return changed;
}

bool LlvmSession::apply_to_module(const pb::Action& action) {
  const bool checked = action.extra() || !tools_.searches;
  const uint64_t before = checked ? module_hash() : 0;
  const bool claims_change = runner().run(action.pipeline(), *module_);
  Toolchain::after_action(action, *module_);
  if (!claims_change && !action.extra()) return false;
  functions_.clear();
  if (checked && module_hash() == before) return false;
  idle_.clear();
  return true;
}

bool LlvmSession::may_change(const llvm::Function& function, const pb::Action& action,
                             uint32_t index) {
  Known& known = functions_[&function];
  if (known.idle.contains(index)) return false;
  if (action.needs() == 0) return true;
  if (!known.features) known.features = facts_of(function, 0).features;
  return has_all(*known.features, action.needs());
}

bool LlvmSession::apply_to_functions(const pb::Action& action, uint32_t index) {
  llvm::SmallVector<llvm::Function*> due;
  for (llvm::Function& function : *module_) {
    if (!function.isDeclaration() && may_change(function, action, index)) due.push_back(&function);
  }
  tools_.monitor.count_step(/*remembered=*/due.empty());
  const bool silent = action.extra() || changes_silently(action.function_pipeline());
  const bool checked = silent || !tools_.searches;
  uint64_t before = 0;
  bool changed = false;
  runner().run(
      action.function_pipeline(), due,
      [&](llvm::Function& function) {
        tools_.monitor.enter_function(function.getName());
        if (checked) before = function_hash(function);
      },
      [&](llvm::Function& function, bool claims_change) {
        // Before the hash, which takes the IR to be valid.
        Toolchain::after_action(action, *module_);
        Known& known = functions_[&function];
        std::optional<uint64_t> after;
        if (checked && (claims_change || silent)) after = origin_->hasher.hash(function);
        if (after ? *after != before : claims_change) {
          known = {};
          known.hash = after;
          changed = true;
        } else {
          known.idle.insert(index);
        }
      });
  if (changed) idle_.clear();
  return changed;
}

int64_t LlvmSession::count_instructions() {
  int64_t total = 0;
  for (const llvm::Function& function : *module_) {
    if (function.isDeclaration()) continue;
    std::optional<uint32_t>& count = functions_[&function].instructions;
    if (!count) count = instructions_of(function);
    total += *count;
  }
  return total;
}

int64_t LlvmSession::estimate_size() {
  const Extractor extractor(*module_);
  auto total = static_cast<int64_t>(extractor.shared_bytes());
  for (const llvm::Function& function : *module_) {
    if (function.isDeclarationForLinker()) continue;
    // The hash of the copy, which also tells which variables are the function's own.
    const LoneFunction code = extractor.extract(function);
    llvm::StripDebugInfo(*code.module);
    const uint64_t hash = origin_->hasher.hash(*code.function);
    const int64_t* known = tools_.caches ? memory_.sizes.find(hash) : nullptr;
    tools_.monitor.count_cache("sizes", known != nullptr);
    total += known != nullptr ? *known
                              : memory_.sizes.put(hash, size_alone(tools_, code, tools_.flags()));
  }
  return total;
}

int64_t LlvmSession::exact_size(const llvm::Module& module) {
  Context context;
  const auto copy = parse_bitcode(bitcode_of(module), context);
  return measure_object(tools_.generator.compile(*copy, tools_.flags()), tools_.profile).total;
}

int64_t LlvmSession::baseline(const std::string& space) {
  if (const auto known = memory_.baselines.find(space); known != memory_.baselines.end())
    return known->second;
  // On a copy, as a session starts, so that the action of the same name gives just this.
  const auto copy = llvm::CloneModule(*origin_->input);
  const std::string level = space.substr(space.size() - 2);
  if (level != "O0") PassRunner(*tools_.machine).run("default<" + level + ">", *copy);
  return memory_.baselines[space] =
             space.starts_with("size") ? exact_size(*copy) : copy->getInstructionCount();
}

std::vector<pb::ObservationSpace> LlvmSession::spaces() {
  std::vector<pb::ObservationSpace> all = feature_spaces();
  all.push_back(observation_space("ir", "text"));
  all.push_back(observation_space("bitcode", "binary"));
  all.push_back(observation_space("choices", "text"));
  all.push_back(observation_space("comparison", "text"));
  all.push_back(observation_space("size_estimate", "scalar"));
  for (const std::string measure : {"instructions", "size"}) {
    for (const char* level : {"", "_O0", "_Oz", "_O3"})
      all.push_back(observation_space(measure + level, "scalar"));
  }
  return all;
}

pb::Observation LlvmSession::observe(const std::string& space) {
  if (space == "instructions") return scalar_observation(count_instructions());
  if (space == "size_estimate") return scalar_observation(estimate_size());
  if (space == "size") return scalar_observation(exact_size(*module_));
  if (auto features = observe_features(*module_, space)) return std::move(*features);
  pb::Observation observation;
  if (space == "ir") {
    observation.set_text(valid_utf8(text_of(*module_)));
  } else if (space == "choices") {
    observation.set_text(open_choices());
  } else if (space == "comparison") {
    observation.set_text(
        comparison_json(compare_bitcode(tools_.environment.program().content(),
                                        bitcode_of(*module_), std::nullopt, tools_.monitor)));
  } else if (space == "bitcode") {
    observation.set_binary(bitcode_of(*module_));
  } else if (llvm::any_of(spaces(), [&](const pb::ObservationSpace& known) {
               return known.name() == space;
             })) {
    observation.set_scalar(baseline(space));
  } else {
    refuse("there is no observation \"{}\"", space);
  }
  return observation;
}

std::unique_ptr<CompilationSession> LlvmSession::fork() {
  auto copy = std::make_unique<LlvmSession>(tools_, memory_, origin_, *module_);
  copy->pipeline_ = pipeline_;
  copy->has_choices_ = has_choices_;
  return copy;
}

std::string LlvmSession::parameter(const std::string& key, const std::string& value) {
  if (key == "function" || key == "attribute" || key == "inline") {
    choose(key, value);
    return "";
  }
  if (key == "commandline") {
    if (has_choices_) refuse("no `opt` command makes choices for single functions or calls");
    return fmt::format("opt -passes={} input.bc -o output.bc",
                       shell_quote(pipeline_.empty() ? "no-op-module" : pipeline_));
  }
  if (key == "pipeline") {
    run_steps(pipeline_steps(value));
    return pipeline_;
  }
  if (key != "replay")
    refuse(
        "there is no session parameter \"{}\", only pipeline, replay and commandline, or function, "
        "attribute and inline",
        key);
  const Translation translation =
      translate_opt_command(value, ActionSpace(runner(), tools_.profile));
  run_steps(translation.steps);
  return fmt::format("{}", fmt::join(translation.gone, " "));
}

void LlvmSession::run_steps(const std::vector<std::string>& given) {
  if (given.empty()) return;
  // All are parsed before any runs, so that a bad one leaves the session as it was.
  std::vector<std::string> steps;
  steps.reserve(given.size());
  const ActionSpace space(runner(), tools_.profile);
  for (const std::string& step : given) steps.push_back(space.action_for(step).pipeline());
  const auto& actions = tools_.environment.catalog().actions();
  for (const std::string& step : steps) {
    tools_.monitor.enter(step);
    if (const auto action = std::ranges::find(actions, step, &pb::Action::pipeline);
        action != actions.end()) {
      apply(static_cast<uint32_t>(action - actions.begin()));
      continue;
    }
    pb::Action unlisted;
    unlisted.set_pipeline(step);
    unlisted.set_extra(true);
    apply_to_module(unlisted);
    pipeline_ += (pipeline_.empty() ? "" : ",") + step;
  }
}

}  // namespace optswarm
