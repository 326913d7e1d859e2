#include "compiler/lab/llvm_lab.h"

#include <fmt/format.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <set>

#include "compiler/choices/catalog.h"
#include "compiler/choices/conventions.h"
#include "compiler/choices/function_choices.h"
#include "compiler/choices/link_choices.h"
#include "compiler/emit/object_size.h"
#include "compiler/emit/recipe_build.h"
#include "compiler/guards/kept.h"
#include "compiler/ir/features.h"
#include "machine/arch/attributes.h"
#include "proto/call_kinds.h"
#include "proto/digest.h"
#include "search/objective.h"
#include "system/error.h"

namespace optswarm {
namespace {

constexpr size_t kSplits = 3;
constexpr size_t kTransitions = 400'000;
constexpr size_t kSizes = 100'000;
/// In instructions, of some 200 bytes each; a module costs about as much as kModuleCost of them.
constexpr size_t kSnapshotInstructions = 250'000;
constexpr size_t kPieceInstructions = 120'000;
constexpr size_t kModuleCost = 60;

uint64_t transition_key(uint64_t state, uint32_t action) {
  return hash_of({reinterpret_cast<const char*>(&state), sizeof state}, action);
}

uint32_t direct_calls_to(const llvm::Function& function) {
  return llvm::count_if(function.uses(), [](const llvm::Use& use) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    return call != nullptr && call->isCallee(&use);
  });
}

/// Tells the planner which conventions to try, and whose code each would change.
void note_others(const ChosenConventions& conventions, const llvm::Module& module,
                 std::vector<pb::FunctionPlan>& functions) {
  llvm::StringMap<uint32_t> places;
  for (const auto& [place, function] : llvm::enumerate(functions)) places[function.name()] = place;
  for (pb::FunctionPlan& function : functions) {
    const auto others = conventions.others.find(function.name());
    if (others != conventions.others.end()) {
      function.mutable_conventions()->Add(others->second.begin(), others->second.end());
    } else if (!module.getFunction(function.name())->hasFnAttribute(machine::kConvention)) {
      continue;
    }
    std::set<uint32_t> callers;
    for (const llvm::User* call : module.getFunction(function.name())->users())
      callers.insert(places.lookup(llvm::cast<llvm::Instruction>(call)->getFunction()->getName()));
    function.mutable_callers()->Add(callers.begin(), callers.end());
  }
}

}  // namespace

int64_t size_alone(Toolchain& tools, const LoneFunction& code, const CodeGenerator::Flags& flags) {
  code.disown_shared_variables();
  if (llvm::is_contained(flags, kPromoteAllConstants)) limit_promotion(*code.module);
  try {
    const ObjectSize size =
        measure_object(tools.generator.compile(*code.module, flags), tools.profile);
    return size.total - size.overhead - (tools.environment.program().has_link() ? size.slack : 0);
  } catch (const Error&) {
    return kInvalidScore;
  }
}

LlvmLab::LlvmLab(Toolchain& tools)
    : tools_(tools),
      runner_(*tools.machine),
      limits_(tools.environment.catalog().baseline_functions(),
              tools.environment.options().has_max_stack_growth()
                  ? tools.environment.options().max_stack_growth()
                  : kUsualStackGrowth),
      chooses_conventions_(
          tools.environment.program().has_link() &&
          objective_of(tools.environment.options()).counts_bytes() &&
          !llvm::is_contained(tools.environment.options().without(), "conventions")),
      splits_(kSplits),
      pieces_(kPieceInstructions),
      transitions_(kTransitions),
      snapshots_(kSnapshotInstructions),
      sizes_(kSizes) {
  context_.llvm().setDiscardValueNames(true);

  for (const pb::Knob& attribute : tools.environment.catalog().attributes()) {
    uint32_t& needs = attribute_needs_.emplace_back();
    for (const auto& knob :
         llvm::concat<const Knob>(tools.profile.attributes, tools.profile.link_attributes))
      needs |= knob.text == attribute.text() ? knob.features : 0;
  }
}

void LlvmLab::select_flags(const pb::ModulePlan& plan) {
  flags_ = tools_.flags(plan.flags());
  std::erase_if(flags_, [](const std::string& flag) { return is_link_choice(flag); });
}

const LlvmLab::Root& LlvmLab::root_of(const std::string& function) const {
  const auto root = parts_->roots.find(function);
  // Module passes that vary from run to run can make other functions here than they did elsewhere.
  if (root == parts_->roots.end()) fail("the module passes left no function {}", function);
  return root->second;
}

std::string LlvmLab::code_of(const std::string& function) {
  return tools_.caches ? bare_bitcode_of(*root_of(function).code.module) : "";
}

bool LlvmLab::select_alone(const pb::ModulePlan& plan, const pb::FunctionPlan& function,
                           const std::string& code) {
  select_flags(plan);
  const auto has_it = [&] {
    const auto root = parts_->roots.find(function.name());
    return root != parts_->roots.end() && root->second.state.hash == function.start_hash();
  };
  if (parts_ && has_it()) return true;
  if (const auto* known = pieces_.find(function.start_hash())) {
    parts_ = *known;
    return has_it();
  }
  tools_.monitor.enter("reading a function");
  LoneFunction read{.module = parse_bitcode(code, context_)};
  read.function = read.module->getFunction(function.name());
  if (read.function == nullptr || read.function->isDeclaration()) return false;
  parts_ = pieces_.put(function.start_hash(), std::make_shared<Parts>(),
                       function.instructions() + kModuleCost);
  order_uses(*read.function);
  Root& root = parts_->roots[function.name()];
  root.state = facts_of(*read.function, hasher_.hash(*read.function));
  root.code = std::move(read);
  tools_.monitor.count_cache("functions", has_it());
  return has_it();
}

const FunctionLab::Split& LlvmLab::select(const pb::ModulePlan& plan) {
  select_flags(plan);
  pb::ModulePlan beginning;
  *beginning.mutable_calls() = plan.calls();
  *beginning.mutable_head() = plan.head();
  const uint64_t key = hash_of(canonical_bytes(beginning));
  const auto* known = splits_.find(key);
  parts_ = known != nullptr ? *known : splits_.put(key, split(beginning));
  return parts_->split;
}

std::unique_ptr<llvm::Module> LlvmLab::begin(const CallChoices& calls) {
  tools_.monitor.enter("copying the program");
  if (!input_) {
    input_ = parse_bitcode(tools_.environment.program().content(), context_);
    // Reading a function into another context would change these, and with them its hash.
    for (llvm::StructType* type : input_->getIdentifiedStructTypes()) type->setName("");
    llvm::StripDebugInfo(*input_);
  }
  auto module = llvm::CloneModule(*input_);
  pb::Recipe beginning;
  beginning.set_scope("function");
  beginning.set_keeps_functions(tools_.keeps_functions());
  beginning.add_attributes("minsize");
  *beginning.mutable_calls() = calls;
  tools_.begin(beginning, *module, runner_);
  return module;
}

LlvmLab::Digests LlvmLab::kept_digests(const llvm::Module& module) {
  Digests digests;
  for (const llvm::Function& function : module) {
    if (is_kept(function)) digests[function.getName().str()] = hasher_.source_digest(function);
  }
  return digests;
}

llvm::Module& LlvmLab::after_head(const pb::ModulePlan& whole) {
  pb::ModulePlan plan;
  *plan.mutable_head() = whole.head();
  for (const pb::CallChoice& choice : whole.calls()) {
    if (kind_of(choice) == CallKind::kInlining) *plan.add_calls() = choice;
  }
  const uint64_t key = hash_of(canonical_bytes(plan));
  if (const auto* known = headed_.find(key)) return **known;
  if (!chooses_conventions_) headed_.clear();
  auto module = begin(plan.calls());
  // The kept functions as the baseline has them: without inlining choices.
  if (tools_.keeps_functions() && !kept_)
    kept_ = kept_digests(plan.calls().empty() ? *module : *begin({}));
  bool first = true;
  for (const uint32_t index : plan.head()) {
    const pb::Action& action = tools_.action(index);
    if (std::exchange(first, false) && kept_ && action.pipeline() == tools_.baseline) continue;
    tools_.monitor.enter(action.name(), static_cast<int>(index));
    const TimePoint started = Clock::now();
    tools_.run_guarded(action.pipeline(), *module, runner_);
    tools_.monitor.count_run("module passes", Clock::now() - started);
    Toolchain::after_action(action, *module);
  }
  runner_.forget();
  if (merges_exits(tools_.environment.options()))
    hide_noreturn(*module, tools_.environment.program().has_link() ? Hiding::kUntilCodeGeneration
                                                                   : Hiding::kOfDeclarations);
  return *headed_.put(key, std::move(module));
}

std::shared_ptr<LlvmLab::Parts> LlvmLab::split(const pb::ModulePlan& plan) {
  llvm::Module* const module = &after_head(plan);
  tools_.monitor.enter("splitting the program");
  auto parts = std::make_shared<Parts>();
  ChosenConventions conventions;
  if (chooses_conventions_)
    conventions = choose_conventions(*module, plan.calls(), *tools_.machine);
  parts->split.calls.assign(conventions.added.begin(), conventions.added.end());
  const Extractor extractor(*module);
  const bool counts_data = objective_of(tools_.environment.options()).counts_bytes() &&
                           tools_.profile.measure == TargetProfile::Measure::kObjectBytes;
  if (counts_data) parts->split.rest = static_cast<int64_t>(extractor.shared_bytes());
  if (kept_ && !std::ranges::includes(*kept_, kept_digests(*module))) parts->split.rest += kPenalty;
  for (const llvm::Function& function : *module) {
    if (!is_searchable(function) || function.isDeclarationForLinker() || is_kept(function))
      continue;
    Root& root = parts->roots[function.getName()];
    root.code = extractor.extract(function);
    root.state = facts_of(*root.code.function, hasher_.hash(*root.code.function));
    pb::FunctionPlan& entry = parts->split.functions.emplace_back();
    entry.set_name(function.getName().str());
    entry.set_start_hash(root.state.hash);
    entry.set_instructions(root.state.instructions);
    entry.set_calls(direct_calls_to(function));
    if (counts_data) entry.set_own_data(extractor.own_bytes(function));
  }
  note_others(conventions, *module, parts->split.functions);
  return parts;
}

void LlvmLab::apply(uint32_t index, const LoneFunction& code) {
  const pb::Action& action = tools_.action(index);
  tools_.monitor.enter(action.name(), static_cast<int>(index));
  tools_.monitor.enter_function(code.function->getName());
  const TimePoint begin = Clock::now();
  tools_.run_guarded(action.function_pipeline(), *code.function, runner_);
  tools_.monitor.count_run(action.name(), Clock::now() - begin);
  Toolchain::after_action(action, *code.module);
  code.tidy();
}

void LlvmLab::keep(const State& state, LoneFunction code) {
  if (tools_.caches) snapshots_.put(state.hash, std::move(code), state.instructions + kModuleCost);
}

void LlvmLab::catch_up(Walk& walk) {
  const size_t last = walk.states.size() - 1;
  if (walk.code.module && walk.code_at == last) return;
  const size_t in_hand = walk.code.module ? walk.code_at : 0;
  const LoneFunction* snapshot = nullptr;
  size_t from = last;
  while (from > in_hand && (snapshot = snapshots_.find(walk.states[from].hash)) == nullptr) --from;
  if (snapshot != nullptr) {
    walk.code = snapshot->copy();
  } else if (!walk.code.module) {
    walk.code = walk.root->code.copy();
  }
  for (size_t at = from; at < last; ++at) apply(walk.actions[at], walk.code);
  walk.code_at = last;
  // A state that was needed a second time is on a path that many candidates share.
  if (from < last) keep(walk.states.back(), walk.code.copy());
}

LlvmLab::State LlvmLab::step(Walk& walk, uint32_t action) {
  const State from = walk.states.back();
  const bool applies = has_all(from.features, tools_.action(action).needs());
  const uint64_t key = transition_key(from.hash, action);
  const State* known = applies && tools_.caches ? transitions_.find(key) : nullptr;
  tools_.monitor.count_step(/*remembered=*/!applies || known != nullptr);
  if (!applies) return from;
  tools_.monitor.count_cache("transitions", known != nullptr);
  if (known != nullptr) return *known;
  catch_up(walk);
  apply(action, walk.code);
  const uint64_t hash = hasher_.hash(*walk.code.function);
  if (hash == from.hash) return transitions_.put(key, from);
  ++walk.code_at;
  return transitions_.put(key, facts_of(*walk.code.function, hash));
}

LlvmLab::Walk LlvmLab::walk(const std::string& function, const pb::Genome& genome,
                            std::vector<bool>* changed) {
  Walk walk;
  walk.root = &root_of(function);
  walk.states.push_back(walk.root->state);
  for (const uint32_t action : genome.actions()) {
    const State next = step(walk, action);
    const bool moved = next.hash != walk.states.back().hash;
    if (changed != nullptr) changed->push_back(moved);
    if (!moved) continue;
    walk.states.push_back(next);
    walk.actions.push_back(action);
  }
  return walk;
}

FunctionLab::Trace LlvmLab::run(const std::string& function, const pb::Genome& genome) {
  Trace trace;
  Walk done = walk(function, genome, &trace.changed);
  trace.hash = done.states.back().hash;
  trace.instructions = done.states.back().instructions;
  if (done.code.module) keep(done.states[done.code_at], std::move(done.code));
  return trace;
}

int64_t LlvmLab::measure(const std::string& function, const pb::Genome& genome) {
  Walk done;
  {
    // These steps are those of the run that came before.
    const Monitor::Uncounted uncounted(tools_.monitor);
    done = walk(function, genome, nullptr);
  }
  const State& state = done.states.back();
  const bool counts_instructions = objective_of(tools_.environment.options()).counts_instructions();

  std::vector<uint32_t> attributes(genome.attributes().begin(), genome.attributes().end());
  std::erase_if(attributes, [&](uint32_t attribute) {
    return !has_all(state.features, attribute_needs_.at(attribute));
  });
  const uint64_t key =
      hash_of(fmt::format("{} {}", fmt::join(attributes, ","), fmt::join(flags_, " ")), state.hash);
  const int64_t* known = tools_.caches ? sizes_.find(key) : nullptr;
  tools_.monitor.count_cache("sizes", known != nullptr);
  if (known != nullptr) return *known;
  catch_up(done);
  if (tools_.forbidden_import(*done.code.module)) return sizes_.put(key, kInvalidScore);
  if (counts_instructions) {
    const llvm::Function& code = *done.code.function;
    return sizes_.put(
        key, state.instructions + (limits_.objection(code, variable_bytes(code)) ? kPenalty : 0));
  }
  // Only a fresh copy has its globals in an order that does not depend on the way here.
  const LoneFunction code = done.code.copy();
  keep(state, std::move(done.code));
  for (const uint32_t attribute : attributes) {
    set_attribute(*code.function,
                  tools_.environment.catalog().attributes(static_cast<int>(attribute)).text());
  }
  // The code generator spoils the function, so all but its frame is looked at before.
  const auto limit = limits_.limit_for(*code.function);
  const int64_t size = size_alone(tools_, code, flags_);
  const auto frame = tools_.generator.frames().find(function);
  const bool fits = limit && (frame == tools_.generator.frames().end() || frame->second <= *limit);
  return sizes_.put(key, fits ? size : std::min(size + kPenalty, kInvalidScore));
}

}  // namespace optswarm
