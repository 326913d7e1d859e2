#include "check/ir/pairing.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Operator.h>

#include <functional>

namespace optswarm::check {
namespace {

using llvm::Argument;
using llvm::Attribute;
using llvm::Function;

/// Each has a bit in a word.
constexpr size_t kMostSignatures = 32;
/// A promoted load lies this near to its pointer, or the function is compared through its callers.
constexpr int64_t kFurthestLoad = 4096;
/// Calls looked at before a count is given up.
constexpr int kLongestWalk = 20'000;

bool are_alike(Code& code, llvm::Type* one, llvm::Type* other) {
  return std::ranges::equal(code.shape_of(one), code.shape_of(other), {}, &Leaf::type, &Leaf::type);
}

/// What the name of a parameter of the second version says of it.
struct Origin {
  llvm::StringRef name;
  std::optional<int64_t> offset{};
  bool is_unclear = false;
};

/// argpromotion calls a parameter NAME.OFFSET.val, and LLVM may add a number to that.
Origin origin_of(const Argument& parameter, const Function& first) {
  const auto is_old = [&](llvm::StringRef name) {
    return llvm::any_of(first.args(), [&](const Argument& one) { return one.getName() == name; });
  };
  const llvm::StringRef name = parameter.getName();
  if (is_old(name)) return {.name = name};
  if (!name.contains(".val") || !parameter.getParent()->hasLocalLinkage()) return {};
  const auto [pointer, number] = name.take_front(name.rfind(".val")).rsplit('.');
  int64_t offset = 0;
  const bool is_unclear = number.getAsInteger(10, offset) || offset < 0 || offset > kFurthestLoad ||
                          (pointer.contains(".val") && !is_old(pointer)) ||
                          !parameter.getType()->isSingleValueType() ||
                          parameter.getType()->isVectorTy();
  return {.name = is_old(pointer) ? pointer : "", .offset = offset, .is_unclear = is_unclear};
}

/// Adds each way to go on from `begun`. Passes keep the arguments in their order.
void add_signatures(Code& code, Counterpart& pair, const std::vector<Origin>& origins,
                    Signature& begun) {
  if (pair.signatures.size() > kMostSignatures) return;
  if (begun.size() == origins.size()) return pair.signatures.push_back(begun);
  const Argument& parameter = *pair.second->getArg(begun.size());
  const Origin& origin = origins[begun.size()];
  unsigned number = 0;
  if (!begun.empty()) {
    const Source& last = begun.back();
    number = last.argument + (last.offset && origin.offset > last.offset ? 0 : 1);
  }
  for (; number < pair.first->arg_size(); ++number) {
    const Argument& argument = *pair.first->getArg(number);
    const bool fits = origin.offset ? argument.getType()->isPointerTy()
                                    : are_alike(code, argument.getType(), parameter.getType()) &&
                                          argument.hasByValAttr() == parameter.hasByValAttr();
    // Names tell only among parameters that were dropped or promoted.
    const bool named = origin.name.empty() || origin.name == argument.getName() || pair.confirmed;
    if (!fits || !named) continue;
    begun.push_back({.argument = number, .offset = origin.offset});
    add_signatures(code, pair, origins, begun);
    begun.pop_back();
  }
}

/// The constant that each call passes, or null.
const llvm::Constant* constant_for(const Argument& argument) {
  const llvm::Value* found = nullptr;
  for (const llvm::Use& use : argument.getParent()->uses()) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    if (call == nullptr || !call->isCallee(&use) || call->arg_size() <= argument.getArgNo())
      return nullptr;
    const llvm::Value* value = call->getArgOperand(argument.getArgNo());
    if (value == &argument) continue;
    if ((found != nullptr && value != found) || value->getType() != argument.getType())
      return nullptr;
    found = value;
  }
  return llvm::dyn_cast_or_null<llvm::Constant>(found);
}

/// How well a signature explains what was dropped.
int plausibility(const Counterpart& pair, const Signature& signature) {
  int score = 0;
  for (const Source& source : signature) {
    const Argument& argument = *pair.first->getArg(source.argument);
    score += argument.use_empty() ? 0 : (constant_for(argument) != nullptr ? 1 : 2);
  }
  return score;
}

void find_uses(Counterpart& pair) {
  const llvm::DataLayout& data = pair.second->getParent()->getDataLayout();
  pair.uses.assign(pair.first->arg_size(), {});
  for (const Signature& signature : pair.signatures) {
    std::vector<const Argument*> parameters(pair.uses.size());
    for (const Argument& parameter : pair.second->args()) {
      const Source& source = signature[parameter.getArgNo()];
      Counterpart::Use& use = pair.uses[source.argument];
      if (source.offset) {
        use.loaded = std::max<uint64_t>(
            use.loaded, *source.offset + data.getTypeStoreSize(parameter.getType()));
      } else if (!parameter.use_empty()) {
        parameters[source.argument] = &parameter;
      }
    }
    for (auto [use, parameter] : llvm::zip(pair.uses, parameters)) {
      const auto has = [one = parameter](Attribute::AttrKind kind) {
        return one == nullptr || one->hasAttribute(kind);
      };
      use.reads &= !has(Attribute::ReadNone) && !has(Attribute::WriteOnly) &&
                   !has(Attribute::Initializes) && !has(Attribute::StructRet);
      use.writes &=
          !has(Attribute::ReadNone) && !has(Attribute::ReadOnly) && !has(Attribute::ByVal);
      if (parameter == nullptr) continue;
      use.returned |= has(Attribute::Returned);
      if (has(Attribute::Initializes)) {
        const auto ranges = parameter->getAttribute(Attribute::Initializes).getInitializes();
        use.filled = std::max<int64_t>(use.filled, ranges.back().getUpper().getSExtValue());
      }
    }
  }
}

/// Whether passes have found that no caller looks at what `function` returns.
bool returns_nothing_useful(const llvm::Function& function) {
  return function.hasLocalLinkage() && llvm::any_of(function, [](const llvm::BasicBlock& block) {
           const auto* exit = llvm::dyn_cast<llvm::ReturnInst>(block.getTerminator());
           return exit != nullptr &&
                  llvm::isa_and_nonnull<llvm::UndefValue>(exit->getReturnValue());
         });
}

/// Passes look at its instructions too, which may do less by now than its attributes allow.
bool reads_and_writes(const Function& function) {
  bool reads = false;
  bool writes = false;
  llvm::DenseSet<const Function*> seen{&function};
  for (std::vector open{&function}; !open.empty() && !(reads && writes);) {
    const Function& next = *open.back();
    open.pop_back();
    for (const llvm::Instruction& instruction : llvm::instructions(next)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      const Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
      if (callee != nullptr && !callee->isDeclaration()) {
        if (seen.insert(callee).second) open.push_back(callee);
      } else if (!instruction.isLifetimeStartOrEnd()) {
        reads |= instruction.mayReadFromMemory();
        writes |= instruction.mayWriteToMemory();
      }
    }
  }
  return reads && writes;
}

bool can_cut(const Counterpart& pair) {
  const auto has = [&](Attribute::AttrKind kind) {
    return pair.first->hasFnAttribute(kind) || pair.second->hasFnAttribute(kind);
  };
  // Passes drop, merge and move the calls of these.
  const llvm::MemoryEffects effects =
      pair.first->getMemoryEffects() & pair.second->getMemoryEffects();
  const bool silent = effects.onlyReadsMemory() ||
                      (has(Attribute::WillReturn) && effects.onlyAccessesArgPointees());
  const bool unsure = pair.signatures.size() > 1 && llvm::any_of(pair.uses, [](const auto& use) {
                        return use.returned || use.filled != 0;
                      });
  return !silent && !unsure && !has(Attribute::AllocKind) && !has(Attribute::ReturnsTwice) &&
         pair.first->getName() == pair.second->getName() && reads_and_writes(*pair.second);
}

}  // namespace

bool Counterpart::ignores(unsigned argument) const {
  return knows_callers && !first->getArg(argument)->use_empty() &&
         llvm::none_of(second->args(), [&](const Argument& parameter) {
           const Source& source = signatures[0][parameter.getArgNo()];
           return source.argument == argument && (source.offset || !parameter.use_empty());
         });
}

bool Counterpart::can_start() const {
  return passed ||
         llvm::none_of(first->args(), [&](const Argument& one) { return ignores(one.getArgNo()); });
}

void Counterpart::narrow(uint32_t fitting) {
  std::vector<Signature> left;
  for (size_t i = 0; i < signatures.size(); ++i) {
    if ((fitting >> i & 1) != 0) left.push_back(signatures[i]);
  }
  if (left.empty()) return;
  signatures = std::move(left);
  confirmed = true;
  find_uses(*this);
}

Pairing::Pairing(Code& shared) : code(shared) {
  for (const Function& first : *code.layout.modules[0]) {
    const llvm::GlobalValue* named =
        first.hasName() ? code.layout.modules[1]->getNamedValue(first.getName()) : nullptr;
    const auto* second =
        named != nullptr ? llvm::dyn_cast_or_null<Function>(named->getAliaseeObject()) : nullptr;
    if (first.isDeclarationForLinker() || second == nullptr || second->isDeclaration()) continue;
    try {
      add(first, *second);
    } catch (const Stop&) {
      continue;  // A type of its own cannot be run, which its first run would say.
    }
  }
}

Pairing::Pairing(Code& shared, const Function& first, const Function& second) : code(shared) {
  Counterpart& pair = counterparts_.emplace_back(Counterpart{&first, &second, {{}}});
  for (unsigned i = 0; i < first.arg_size(); ++i) pair.signatures[0].push_back({.argument = i});
  pair.confirmed = true;
  pair.returns_nothing_useful = returns_nothing_useful(first) || returns_nothing_useful(second);
  by_function_[&first] = &pair;
}

void Pairing::add(const Function& first, const Function& second) {
  Counterpart pair{&first, &second};
  std::vector<Origin> origins;
  for (const Argument& parameter : second.args()) origins.push_back(origin_of(parameter, first));
  const bool returns_alike = are_alike(code, first.getReturnType(), second.getReturnType());
  pair.confirmed = first.arg_size() == second.arg_size() &&
                   llvm::none_of(origins, [](const Origin& one) { return one.offset.has_value(); });
  // Its address may be taken only since another function was merged into it.
  pair.knows_callers =
      second.hasLocalLinkage() && !(first.hasAddressTaken() && second.hasAddressTaken());
  const bool may_change = first.hasLocalLinkage() && pair.knows_callers;
  if (llvm::any_of(origins, [](const Origin& one) { return one.is_unclear; }) ||
      !(returns_alike || (may_change && second.getReturnType()->isVoidTy())) ||
      !(pair.confirmed || may_change))
    return;
  Signature begun;
  add_signatures(code, pair, origins, begun);
  if (pair.signatures.empty() || pair.signatures.size() > kMostSignatures) return;
  std::ranges::stable_sort(pair.signatures, std::greater(),
                           [&](const Signature& one) { return plausibility(pair, one); });
  find_uses(pair);
  pair.can_cut = can_cut(pair);
  pair.returns_nothing_useful = returns_nothing_useful(first) || returns_nothing_useful(second);
  pair.never_returns = llvm::none_of(second, [](const llvm::BasicBlock& block) {
    return llvm::isa<llvm::ReturnInst>(block.getTerminator());
  });
  if (!pair.can_start() && pair.signatures.size() == 1) {
    pair.passed.emplace();
    for (const Argument& argument : first.args()) {
      const llvm::Constant* constant = pair.ignores(argument.getArgNo())
                                           ? constant_for(argument)
                                           : llvm::Constant::getNullValue(argument.getType());
      if (constant == nullptr) {
        pair.passed.reset();
        break;
      }
      code.evaluate(*constant, *pair.passed);
    }
  }
  Counterpart* kept = by_function_[&first] = &counterparts_.emplace_back(std::move(pair));
  if (first.getName() == second.getName()) by_function_[&second] = kept;
}

const std::vector<const Function*>& Pairing::callees_of(const Function& function) {
  const auto [entry, fresh] = callees_.try_emplace(&function);
  if (!fresh) return entry->second;
  for (const llvm::Instruction& instruction : llvm::instructions(function)) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    const Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
    if (callee != nullptr && !callee->isDeclaration()) entry->second.push_back(callee);
  }
  return entry->second;
}

bool Pairing::reads(const Function& function, const Global& variable) {
  const auto [entry, fresh] = readers_.try_emplace(&variable);
  llvm::DenseSet<const Function*>& readers = entry->second;
  // From the variable to its addresses and their loads, and from each reader to its callers.
  for (std::vector<const llvm::Value*> open(fresh ? 1 : 0, &variable.in(1)); !open.empty();) {
    const llvm::Value* value = open.back();
    open.pop_back();
    for (const llvm::Use& use : value->uses()) {
      const llvm::User* user = use.getUser();
      const auto* call = llvm::dyn_cast<llvm::CallBase>(user);
      if (llvm::isa<llvm::GEPOperator>(user)) {
        open.push_back(user);
      } else if (llvm::isa<Function>(value) ? call != nullptr && call->isCallee(&use)
                                            : llvm::isa<llvm::LoadInst>(user)) {
        const Function* reader = llvm::cast<llvm::Instruction>(user)->getFunction();
        if (readers.insert(reader).second) open.push_back(reader);
      }
    }
  }
  return readers.contains(&function);
}

Cuts::Cuts(Pairing& pairing, const Counterpart& root) { add_callees(pairing, *root.second); }

bool Cuts::is_empty() const {
  return llvm::all_of(until_, [](const auto& entry) { return entry.second == 0; });
}

void Cuts::open(const Function* callee) {
  until_.erase(callee);
  opened_.insert(callee);
}

void Cuts::open_after(const Function* callee, size_t events) { until_[callee] = events; }

void Cuts::open_all() {
  is_open_ = true;
  for (auto& entry : until_) entry.second = 0;
}

void Cuts::add_callees(Pairing& pairing, const Function& second) {
  for (std::vector open{&second}; !open.empty() && !is_open_;) {
    const Function* caller = open.back();
    open.pop_back();
    if (!added_.insert(caller).second) continue;
    for (const Function* callee : pairing.callees_of(*caller)) {
      const Counterpart* pair = pairing.of(callee);
      if (pair != nullptr && !opened_.contains(pair->first))
        until_.try_emplace(pair->first, pair->can_cut ? SIZE_MAX : 0);
      if (pair == nullptr || !pair->can_cut) open.push_back(callee);
    }
  }
}

bool Cuts::has_all_calls(Pairing& pairing, const Counterpart& root,
                         const Counterpart& callee) const {
  if (callee.first->hasFnAttribute(Attribute::NoInline)) return true;
  int allowance = kLongestWalk;
  llvm::DenseSet<const Function*> under_way;
  const std::function<int(const Function&)> calls_in = [&](const Function& caller) {
    if (!under_way.insert(&caller).second) return 0;
    int count = 0;
    for (const Function* next : pairing.callees_of(caller)) {
      const Counterpart* pair = pairing.of(next);
      if (--allowance < 0) break;
      if (pair == &callee) {
        ++count;
      } else if (pair == nullptr || !has(pair->first, 0)) {
        count += calls_in(*next);
      }
    }
    under_way.erase(&caller);
    return count;
  };
  return calls_in(*root.first) == calls_in(*root.second) && allowance >= 0;
}

}  // namespace optswarm::check
