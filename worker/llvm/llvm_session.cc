#include "worker/llvm/llvm_session.h"

#include <fmt/format.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "system/error.h"
#include "system/text.h"
#include "worker/llvm/extract.h"
#include "worker/llvm/features.h"
#include "worker/llvm/legacy_flags.h"
#include "worker/llvm/llvm_lab.h"
#include "worker/llvm/object_size.h"
#include "worker/llvm/observations.h"
#include "worker/llvm/pass_table.h"

namespace optswarm {
namespace {

constexpr size_t kMaxIdleEntries = 100'000;

}  // namespace

LlvmSession::LlvmSession(Toolchain& tools, SessionMemory& memory,
                         std::shared_ptr<SessionOrigin> origin, const llvm::Module& from)
    : tools_(tools), memory_(memory), origin_(std::move(origin)), module_(llvm::CloneModule(from)) {
  ++origin_->copies;
}

PassRunner& LlvmSession::runner() {
  if (!runner_) runner_ = std::make_unique<PassRunner>(*tools_.machine);
  return *runner_;
}

uint64_t LlvmSession::describe_all() {
  functions_.clear();
  for (const llvm::Function& function : *module_) {
    if (!function.isDeclaration())
      functions_[&function] = facts_of(function, origin_->hasher.hash(function));
  }
  module_hash_.reset();
  return module_hash();
}

uint64_t LlvmSession::module_hash() {
  if (!module_hash_) {
    uint64_t hash = origin_->hasher.hash_globals(*module_);
    for (const auto& [function, known] : functions_) hash += known.hash;
    module_hash_ = hash;
  }
  return *module_hash_;
}

llvm::BitVector& LlvmSession::idle_at(uint64_t hash) {
  return idle_.try_emplace(hash, tools_.environment.catalog().actions_size()).first->second;
}

bool LlvmSession::apply(uint32_t index) {
  const pb::Action& action = tools_.action(index);
  if (functions_.empty()) describe_all();
  if (idle_.size() > kMaxIdleEntries) idle_.clear();
  tools_.before_passes(action.pipeline(), *module_);
  bool changed = false;
  if (!action.function_pipeline().empty()) {
    changed = apply_to_functions(action, index);
  } else {
    const bool known = idle_at(module_hash()).test(index);
    tools_.monitor.count_step(known);
    changed = !known && apply_to_module(action);
    if (!changed) idle_at(module_hash()).set(index);
  }
  pipeline_ += (pipeline_.empty() ? "" : ",") + action.pipeline();
  return changed;
}

bool LlvmSession::apply_to_module(const pb::Action& action) {
  const uint64_t before = module_hash();
  const bool claims_change = runner().run(action.pipeline(), *module_);
  Toolchain::after_action(action, *module_);
  return (claims_change || action.extra()) && describe_all() != before;
}

bool LlvmSession::apply_to_functions(const pb::Action& action, uint32_t index) {
  llvm::SmallVector<llvm::Function*> due;
  for (llvm::Function& function : *module_) {
    if (function.isDeclaration()) continue;
    const Function& known = functions_[&function];
    if (has_all(known.features, action.needs()) && !idle_at(known.hash).test(index))
      due.push_back(&function);
  }
  tools_.monitor.count_step(/*remembered=*/due.empty());
  const bool distrusted = action.extra() || changes_silently(action.function_pipeline());
  bool changed = false;
  runner().run(
      action.function_pipeline(), due,
      [&](llvm::Function& function) { tools_.monitor.enter_function(function.getName()); },
      [&](llvm::Function& function, bool claims_change) {
        Function& known = functions_[&function];
        const uint64_t before = known.hash;
        // Before the hash, which takes the IR to be valid.
        Toolchain::after_action(action, *module_);
        const uint64_t after =
            claims_change || distrusted ? origin_->hasher.hash(function) : before;
        if (after != before) known = facts_of(function, after);
        if (known.hash == before) idle_at(before).set(index);
        changed |= known.hash != before;
      });
  if (changed) module_hash_.reset();
  return changed;
}

int64_t LlvmSession::estimate_size() {
  if (functions_.empty()) describe_all();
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
  all.push_back(observation_space("size_estimate", "scalar"));
  for (const std::string measure : {"instructions", "size"}) {
    for (const char* level : {"", "_O0", "_Oz", "_O3"})
      all.push_back(observation_space(measure + level, "scalar"));
  }
  return all;
}

pb::Observation LlvmSession::observe(const std::string& space) {
  if (space == "instructions") {
    if (functions_.empty()) return scalar_observation(module_->getInstructionCount());
    int64_t count = 0;
    for (const auto& [function, known] : functions_) count += known.instructions;
    return scalar_observation(count);
  }
  if (space == "size_estimate") return scalar_observation(estimate_size());
  if (space == "size") return scalar_observation(exact_size(*module_));
  if (auto features = observe_features(*module_, space)) return std::move(*features);
  pb::Observation observation;
  if (space == "ir") {
    observation.set_text(valid_utf8(text_of(*module_)));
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
  return copy;
}

std::string LlvmSession::parameter(const std::string& key, const std::string& value) {
  if (key == "commandline") {
    return fmt::format("opt -passes={} input.bc -o output.bc",
                       shell_quote(pipeline_.empty() ? "no-op-module" : pipeline_));
  }
  if (key == "pipeline") {
    run_steps(pipeline_steps(value));
    return pipeline_;
  }
  if (key != "replay")
    refuse("there is no session parameter \"{}\", only pipeline, replay and commandline", key);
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
    if (functions_.empty()) describe_all();
    pb::Action unlisted;
    unlisted.set_pipeline(step);
    unlisted.set_extra(true);
    apply_to_module(unlisted);
    pipeline_ += (pipeline_.empty() ? "" : ",") + step;
  }
}

}  // namespace optswarm
