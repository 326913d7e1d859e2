#include "compiler/choices/conventions.h"

#include <algorithm>

#include "compiler/choices/move_model.h"
#include "compiler/guards/kept.h"
#include "proto/call_kinds.h"
#include "system/error.h"

namespace optswarm {
namespace {

using machine::Convention;

constexpr int kSweeps = 4;
/// How many other conventions are worth a trial, and by how much they may seem worse.
constexpr size_t kMostOthers = 8;
constexpr int kDoubt = 12;

struct Open {
  llvm::Function* function;
  machine::ConventionLimits limits;
  Convention convention;
  bool chosen = false;
};

/// The functions that may have a convention of their own, with those that `choices` give them.
std::vector<Open> open_functions(llvm::Module& module, const CallChoices& choices,
                                 const llvm::TargetMachine& target) {
  llvm::StringMap<Convention> named;
  for (const pb::CallChoice& choice : choices) {
    if (kind_of(choice) == CallKind::kInlining) continue;
    const std::optional<Convention> convention = Convention::parse(choice.convention());
    if (!convention) refuse("\"{}\" is not a way to pass arguments", choice.convention());
    named[choice.callee()] = *convention;
  }
  const Promises promises(module);
  llvm::DenseSet<const llvm::Function*> closed;
  for (const llvm::Function& function : module) {
    if (!is_searchable(function) || is_kept(function) ||
        promises.of(function).level >= Promise::kKept)
      closed.insert(&function);
  }
  machine::ConventionAnalysis analysis(target);
  std::vector<Open> open;
  for (llvm::Function& function : module) {
    const machine::ConventionLimits limits = analysis.of(function);
    if (limits.arguments == 0 || closed.contains(&function) ||
        llvm::any_of(function.users(), [&](const llvm::User* call) {
          return closed.contains(llvm::cast<llvm::Instruction>(call)->getFunction());
        }))
      continue;
    const auto found = named.find(function.getName());
    const bool fits = found != named.end() && found->second.places.size() == limits.arguments &&
                      limits.allows(found->second);
    open.push_back(
        {&function, limits, fits ? found->second : Convention::usual(limits.arguments), fits});
  }
  return open;
}

void mark(const std::vector<Open>& open) {
  for (const Open& one : open) {
    one.function->removeFnAttr(machine::kConvention);
    if (one.convention != Convention::usual(one.limits.arguments))
      one.function->addFnAttr(machine::kConvention, one.convention.text());
  }
}

/// Those in which one argument goes elsewhere, and swaps with the one that was there.
std::vector<Convention> neighbours_of(const Open& one) {
  std::vector<Convention> near;
  const auto& places = one.convention.places;
  for (size_t argument = 0; argument < places.size(); ++argument) {
    for (uint8_t place = 0; place < Convention::kPlaces; ++place) {
      const auto* holder = std::ranges::find(places, place);
      if ((place >= places.size() && place < Convention::kUsual) || holder <= &places[argument])
        continue;
      Convention next = one.convention;
      if (holder != places.end()) next.places[holder - places.begin()] = places[argument];
      next.places[argument] = place;
      if (one.limits.allows(next)) near.push_back(next);
    }
  }
  return near;
}

/// Its neighbours, each with what it costs more; the cheapest first.
std::vector<std::pair<int, Convention>> rate(const Open& one, MoveModel& model) {
  const int now = model.cost_around(*one.function);
  std::vector<std::pair<int, Convention>> rated;
  for (const Convention& other : neighbours_of(one)) {
    model.set(*one.function, other);
    rated.emplace_back(model.cost_around(*one.function) - now, other);
  }
  model.set(*one.function, one.convention);
  std::ranges::stable_sort(rated, {}, [](const auto& entry) { return entry.first; });
  return rated;
}

void improve(std::vector<Open>& open, MoveModel& model) {
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (Open& one : open) {
      const auto rated = one.chosen ? decltype(rate(one, model))() : rate(one, model);
      if (rated.empty() || rated[0].first >= 0) continue;
      one.convention = rated[0].second;
      model.set(*one.function, one.convention);
    }
  }
}

}  // namespace

void mark_conventions(llvm::Module& module, const CallChoices& choices,
                      const llvm::TargetMachine& machine) {
  if (llvm::any_of(choices,
                   [](const pb::CallChoice& one) { return kind_of(one) == CallKind::kConvention; }))
    mark(open_functions(module, choices, machine));
}

ChosenConventions choose_conventions(llvm::Module& module, const CallChoices& choices,
                                     const llvm::TargetMachine& machine) {
  std::vector<Open> open = open_functions(module, choices, machine);
  std::ranges::stable_sort(open, std::greater{},
                           [](const Open& one) { return one.function->getNumUses(); });
  MoveModel model(module);
  for (const Open& one : open) model.set(*one.function, one.convention);
  improve(open, model);
  // On AArch64 one more register can take 32 bytes of stack, which a recursion may not grow by.
  // Such frames are allowed at first, since a convention spreads only by way of them.
  if (machine.getTargetTriple().isAArch64()) {
    model.spare_recursions();
    improve(open, model);
  }
  mark(open);
  ChosenConventions result;
  for (const Open& one : open) {
    const std::string name = one.function->getName().str();
    if (!one.chosen) {
      pb::CallChoice& choice = *result.added.Add();
      choice.set_callee(name);
      choice.set_convention(one.convention.text());
    }
    for (const auto& [more, other] : rate(one, model)) {
      if (more <= kDoubt && result.others[name].size() < kMostOthers)
        result.others[name].push_back(other.text());
    }
  }
  return result;
}

}  // namespace optswarm
