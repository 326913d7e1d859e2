// The behaviour check of one function's pipeline.

#include "compiler/lab/llvm_lab.h"
#include "proto/comparison.h"
#include "proto/digest.h"
#include "system/text.h"

namespace optswarm {
namespace {

constexpr const char* kStage = "the behaviour check";

}  // namespace

LoneFunction LlvmLab::code_after(const Walk& walk, size_t steps) {
  Walk part;
  part.root = walk.root;
  part.states.assign(walk.states.begin(), walk.states.begin() + static_cast<ptrdiff_t>(steps) + 1);
  part.actions.assign(walk.actions.begin(), walk.actions.begin() + static_cast<ptrdiff_t>(steps));
  catch_up(part);
  // Only a fresh copy has its globals in an order that does not depend on the way here.
  return part.code.copy();
}

const check::LoneComparison& LlvmLab::compared(const Walk& walk, size_t from, size_t to) {
  const uint64_t key = hash_of(std::to_string(walk.states[from].hash), walk.states[to].hash);
  if (const auto* known = comparisons_.find(key)) return *known;
  const LoneFunction before = code_after(walk, from);
  const LoneFunction after = code_after(walk, to);
  tools_.monitor.enter(kStage);
  tools_.monitor.enter_function(before.function->getName());
  const TimePoint begin = Clock::now();
  check::LoneComparison comparison = check::compare_functions(*before.function, *after.function);
  tools_.monitor.count_run(kStage, Clock::now() - begin);
  return comparisons_.put(key, std::move(comparison));
}

std::optional<size_t> LlvmLab::step_at_fault(const Walk& walk, std::optional<pb::Crash>& fault) {
  const auto differs = [&](size_t from, size_t to) {
    return compared(walk, from, to).result.verdict() == "differs";
  };
  const auto blame = [&](size_t from, size_t step) {
    const pb::Action& action = tools_.action(walk.actions[step]);
    if (fault) return step;
    pb::Crash& crash = fault.emplace();
    crash.set_miscompiled(true);
    crash.set_action(action.name());
    crash.set_action_index(static_cast<int>(walk.actions[step]));
    crash.set_function(walk.root->code.function->getName().str());
    crash.set_cause("changed what the function does, and was taken back");
    crash.set_output(describe_difference(compared(walk, from, step + 1).result));
    const LoneFunction before = code_after(walk, step);
    // So that `compare` takes any input for fair, as it is here.
    before.function->setLinkage(llvm::GlobalValue::ExternalLinkage);
    crash.set_reproducer(bitcode_of(*before.module));
    crash.set_command(replace_all(opt_command(action.pipeline()), "-disable-output",
                                  "-o wrong.bc && optswarm compare input.bc wrong.bc"));
    return step;
  };
  size_t wrong = walk.actions.size();
  if (wrong > 0 && differs(0, wrong)) {
    for (size_t right = 0; wrong - right > 1;) {
      const size_t middle = (right + wrong) / 2;
      (differs(0, middle) ? wrong : right) = middle;
    }
    return blame(0, wrong - 1);
  }
  for (size_t step = 0;
       step < walk.actions.size() && !tools_.environment.options().trust_untested(); ++step) {
    const pb::Action& action = tools_.action(walk.actions[step]);
    if (!action.lightly_tested() || action.extra()) continue;
    if (differs(step, step + 1)) return blame(step, step);
    if (!compared(walk, step, step + 1).ran_changes) return step;
  }
  return std::nullopt;
}

FunctionLab::Vetted LlvmLab::vet(const std::string& function, const pb::Genome& genome) {
  Vetted vetted{genome};
  if (tools_.environment.options().no_compare() || tools_.triple.isNVPTX() ||
      tools_.triple.isAMDGPU())
    return vetted;
  const Monitor::Uncounted uncounted(tools_.monitor);
  while (true) {
    std::vector<bool> changed;
    const auto step = step_at_fault(walk(function, vetted.genome, &changed), vetted.fault);
    if (!step) return vetted;
    // A walk counts only the actions that changed something.
    auto place = std::ranges::find(changed, true);
    for (size_t skipped = 0; skipped < *step; ++skipped)
      place = std::find(place + 1, changed.end(), true);
    auto& actions = *vetted.genome.mutable_actions();
    actions.erase(actions.begin() + (place - changed.begin()));
  }
}

}  // namespace optswarm
