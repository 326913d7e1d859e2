#include "compiler/choices/choices.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include <algorithm>
#include <map>

#include "compiler/choices/function_choices.h"
#include "compiler/choices/targets.h"
#include "compiler/guards/kept.h"
#include "compiler/ir/compat.h"
#include "proto/call_kinds.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

using llvm::Attribute;

bool has_inline_assembly(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    return call != nullptr && call->isInlineAsm();
  });
}

/// Visits each call that only the inliner's cost model would decide, with its ordinal.
void for_free_calls(llvm::Module& module, llvm::TargetMachine& machine,
                    llvm::function_ref<bool(const llvm::Function&)> wanted,
                    llvm::function_ref<void(llvm::CallBase&, uint32_t)> visit) {
  const llvm::TargetLibraryInfoImpl library(triple_of(module));
  std::map<const llvm::Function*, llvm::TargetLibraryInfo> libraries;
  const auto library_of = [&](llvm::Function& function) -> const llvm::TargetLibraryInfo& {
    return libraries.try_emplace(&function, library, &function).first->second;
  };
  for (llvm::Function& caller : module) {
    if (!is_searchable(caller)) continue;
    llvm::DenseMap<const llvm::Function*, uint32_t> ordinals;
    llvm::DenseMap<const llvm::Function*, bool> allowed;
    for (llvm::Instruction& instruction : llvm::instructions(caller)) {
      auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
      if (callee == nullptr || callee == &caller || !is_searchable(*callee) || !wanted(*callee))
        continue;
      const uint32_t ordinal = ordinals[callee]++;
      // A function that is only borrowed may have no other definition to call.
      if (callee->hasAvailableExternallyLinkage()) continue;
      const auto [entry, fresh] = allowed.try_emplace(callee);
      if (fresh) entry->second = Promises::allow_inlining_choice(caller, *callee);
      if (!entry->second) continue;
      // Forcing would bypass these checks: noinline, weak symbols, other CPU features.
      llvm::TargetTransformInfo costs = machine.getTargetTransformInfo(*callee);
      if (!llvm::getAttributeBasedInliningDecision(*call, callee, costs, library_of))
        visit(*call, ordinal);
    }
  }
}

}  // namespace

bool is_searchable(const llvm::Function& function) {
  return !function.isDeclaration() && function.hasName() &&
         valid_utf8(function.getName()) == function.getName();
}

void set_attribute(llvm::Function& function, const std::string& attribute) {
  const TargetProfile& profile = profile_for(triple_of(*function.getParent()));
  const auto is_among = [&](const std::vector<Knob>& knobs) {
    return std::ranges::count(knobs, attribute, &Knob::text) != 0;
  };
  if (attribute != "minsize" && !is_among(profile.attributes) &&
      !is_among(profile.link_attributes)) {
    refuse("\"{}\" is not an attribute that optswarm sets on this target", attribute);
  }
  if (function.isDeclaration() || function.hasOptNone() || is_kept(function) ||
      function.hasFnAttribute(Attribute::Naked))
    return;
  if (attribute == "minsize" || attribute == "-minsize") {
    function.addFnAttr(Attribute::OptimizeForSize);
    function.removeFnAttr(Attribute::MinSize);
    if (attribute == "minsize") function.addFnAttr(Attribute::MinSize);
    return;
  }
  const auto [name, value] = llvm::StringRef(attribute).split('=');
  // The assembly may use the frame pointer's register.
  if (name == "frame-pointer" && has_inline_assembly(function)) return;
  const llvm::StringRef own = function.getFnAttribute(name).getValueAsString();
  if (name == "tune-cpu" && !own.empty() && own != "generic") return;
  function.addFnAttr(name, value);
}

void hide_noreturn(llvm::Module& module, Hiding hiding) {
  std::vector<llvm::Function*> hidden;
  for (llvm::Function& function : module) {
    llvm::MapVector<llvm::Function*, std::vector<llvm::CallBase*>> calls;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
      if (callee == nullptr || callee->isIntrinsic() || !call->doesNotReturn()) continue;
      call->addFnAttr(Attribute::NoReturn);
      if (hiding != Hiding::kOfAll && !callee->isDeclaration() &&
          (hiding == Hiding::kOfDeclarations || is_kept(*callee)))
        continue;
      calls[callee].push_back(call);
    }
    const auto most = llvm::max_element(
        calls, [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
    if (most == calls.end() || most->second.size() < 2 || function.hasOptNone() ||
        is_kept(function))
      continue;
    for (llvm::CallBase* call : most->second) call->removeFnAttr(Attribute::NoReturn);
    hidden.push_back(most->first);
  }
  for (llvm::Function* callee : hidden) {
    if (hiding == Hiding::kUntilCodeGeneration && callee->doesNotReturn())
      callee->addFnAttr(kNeverReturns);
    callee->removeFnAttr(Attribute::NoReturn);
  }
}

std::vector<pb::CallEdge> free_calls(llvm::Module& module, llvm::TargetMachine& machine) {
  std::vector<pb::CallEdge> edges;
  llvm::DenseMap<std::pair<const llvm::Function*, const llvm::Function*>, size_t> places;
  llvm::DenseMap<const llvm::Function*, unsigned> sizes;
  for (const llvm::Function& function : module) sizes[&function] = function.getInstructionCount();
  for_free_calls(
      module, machine, [](const llvm::Function&) { return true; },
      [&](llvm::CallBase& call, uint32_t) {
        const llvm::Function& callee = *call.getCalledFunction();
        const auto [place, fresh] = places.try_emplace({call.getCaller(), &callee}, edges.size());
        if (fresh) {
          pb::CallEdge& edge = edges.emplace_back();
          edge.set_caller(call.getCaller()->getName().str());
          edge.set_callee(callee.getName().str());
          edge.set_discardable(callee.isDiscardableIfUnused());
          edge.set_callee_instructions(sizes[&callee]);
        }
        edges[place->second].set_sites(edges[place->second].sites() + 1);
      });
  return edges;
}

void force_inlining(llvm::Function& caller, llvm::StringRef callee, llvm::TargetMachine& machine) {
  for_free_calls(
      *caller.getParent(), machine,
      [&](const llvm::Function& one) { return one.getName() == callee; },
      [&](llvm::CallBase& call, uint32_t) {
        if (call.getCaller() == &caller) call.addFnAttr(Attribute::AlwaysInline);
      });
}

void mark_calls(llvm::Module& module, const CallChoices& choices, llvm::TargetMachine& machine) {
  if (choices.empty()) return;
  llvm::StringMap<std::vector<const pb::CallChoice*>> by_callee;
  for (const pb::CallChoice& choice : choices) {
    if (kind_of(choice) == CallKind::kInlining) by_callee[choice.callee()].push_back(&choice);
  }
  const auto chosen = [&](const llvm::Function& callee) {
    return by_callee.contains(callee.getName());
  };
  for_free_calls(module, machine, chosen, [&](llvm::CallBase& call, uint32_t ordinal) {
    for (const pb::CallChoice* choice :
         llvm::reverse(by_callee[call.getCalledFunction()->getName()])) {
      if (choice->caller().empty() ||
          (choice->caller() == call.getCaller()->getName() && choice->ordinal() == ordinal)) {
        call.addFnAttr(choice->inlined() ? Attribute::AlwaysInline : Attribute::NoInline);
        return;
      }
    }
  });
}

}  // namespace optswarm
