#include "check/ir/witnesses.h"

#include <llvm/Transforms/Utils/Cloning.h>

namespace optswarm::check {
namespace {

/// Stock passes that learn from a function's callers. The first leaves each call as it is, and the
/// second inlines none.
constexpr std::array kPipelines{
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>),ipsccp,globalopt,"
    "function(instcombine<no-verify-fixpoint>,simplifycfg,gvn),cgscc(function-attrs),ipsccp,"
    "globalopt",
    "function(sroa),ipsccp,cgscc(function-attrs,argpromotion),deadargelim,ipsccp", "default<Oz>",
    "lto<O2>"};

/// Adds a function that returns the variable's value, to which ipsccp will give that value's range.
llvm::Function* add_probe(llvm::GlobalVariable& variable) {
  llvm::Type* type = variable.getValueType();
  auto* probe =
      llvm::Function::Create(llvm::FunctionType::get(type, /*isVarArg=*/false),
                             llvm::Function::ExternalLinkage, "probe", variable.getParent());
  auto* block = llvm::BasicBlock::Create(variable.getContext(), "", probe);
  llvm::ReturnInst::Create(variable.getContext(), new llvm::LoadInst(type, &variable, "", block),
                           block);
  return probe;
}

}  // namespace

Witnesses::Witness& Witnesses::witness(size_t number) {
  if (!witnesses_[number]) {
    const llvm::Module& first = *layout_.modules[0];
    // A linker's passes follow the compiler's.
    auto module = llvm::CloneModule(number == 3 ? *witness(2).module : first);
    run_passes_(kPipelines[number], *module);
    witnesses_[number] = std::make_unique<Witness>(first, std::move(module));
  }
  return *witnesses_[number];
}

void Witnesses::find_ranges() {
  // Passes know more the later they run, so the second version shows all that they can have known.
  const auto module = llvm::CloneModule(*layout_.modules[1]);
  std::vector<std::pair<std::string, const llvm::Function*>> probes;
  for (llvm::GlobalVariable& variable : module->globals()) {
    if (variable.hasLocalLinkage() && !variable.isConstant() &&
        variable.getValueType()->isIntegerTy())
      probes.emplace_back(variable.getName().str(), add_probe(variable));
  }
  if (!probes.empty()) run_passes_("ipsccp", *module);
  ranges_.emplace();
  for (const auto& [name, probe] : probes) {
    const llvm::Attribute range =
        probe->getAttributes().getRetAttrs().getAttribute(llvm::Attribute::Range);
    const llvm::Value* value = probe->front().getTerminator()->getOperand(0);
    if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value)) {
      ranges_->try_emplace(name, constant->getValue());
    } else if (range.isValid()) {
      ranges_->try_emplace(name, range.getRange());
    }
  }
}

bool Witnesses::has_possible_variables(const Trial& trial) {
  for (const Draw& draw : trial.draws) {
    const Global* global = layout_.at(draw.address);
    if (global == nullptr || !global->internal ||
        !global->in(1).getValueType()->isIntegerTy(draw.leaf->width))
      continue;
    if (!ranges_) find_ranges();
    const auto range = ranges_->find(global->in(1).getName());
    if (range != ranges_->end() &&
        !range->second.contains(integer_of(draw.value, draw.leaf->width)))
      return false;
  }
  return true;
}

bool Witnesses::is_possible(const Trials& trials, const Input& input, const Trial& trial,
                            uint64_t fuel) {
  const llvm::Function& function = *trials.root().first;
  if ((!function.hasLocalLinkage() || function.hasAddressTaken()) && trial.assumed.empty() &&
      trial.trace.matches.empty())
    return true;
  if (!has_possible_variables(trial)) return false;
  Input pinned = input;
  for (const Draw& draw : trial.draws) pinned.chosen[draw.key] = draw.value;
  const bool is_cut = !trials.cuts().is_empty();
  for (size_t number = 0; number < (is_cut && trial.assumed.empty() ? 1 : kPipelines.size());
       ++number) {
    Witness& stock = witness(number);
    for (const std::string& name : trial.assumed) {
      const llvm::GlobalValue* variable = layout_.modules[0]->getNamedValue(name);
      const Global* place = variable != nullptr
                                ? stock.layout.at(stock.layout.address_of(*variable).word())
                                : nullptr;
      if (place == nullptr || place->own || !place->varies) return false;
    }
    Counterpart* pair = stock.pairing.of(&function);
    if (pair == nullptr || pair->signatures.size() > 1) continue;
    // What the witness ignores has the value that it had in the trial.
    pair->passed = trial.trace.passed;
    const Trial other = try_input(stock.pairing, *pair, trials.cuts(), pinned, fuel);
    if (other.result == Trial::kDropped && !is_cut) return false;
    // A witness that merely lacks a cut call says nothing.
    if (other.result == Trial::kDiffers &&
        (other.trace.events[other.parted_at].cut.callee == nullptr ||
         other.difference.second == trial.difference.second))
      return false;
  }
  return true;
}

}  // namespace optswarm::check
