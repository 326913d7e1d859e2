#include "compiler/guards/stack_limits.h"

#include <fmt/format.h>
#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <set>

#include "compiler/ir/compat.h"
#include "system/text.h"

namespace optswarm {
namespace {

/// Each level of a recursion pays for it: room for a frame pointer, and its alignment.
constexpr int64_t kRecursiveGrowth = 16;
constexpr int64_t kInlined = -1;

std::string name_of(const llvm::Value& value) { return valid_utf8(value.getName()); }

/// Whether the code generator can leave the caller's frame before it makes this call.
bool is_jump(const llvm::CallBase& call) {
  if (call.isMustTailCall()) return true;
  if (!call.isTailCall() ||
      call.getFunction()->getFnAttribute("disable-tail-calls").getValueAsBool())
    return false;
  const llvm::Value* result = &call;
  const llvm::Instruction* next = call.getNextNode();
  // The code generator copies a block that only returns into each block that leads to it.
  const bool copies = !call.getFunction()->hasFnAttribute("optswarm-skip-codegenprepare");
  constexpr int kFurthest = 16;
  for (int step = 0; step < kFurthest; ++step) {
    if (const auto* exit = llvm::dyn_cast<llvm::ReturnInst>(next))
      return exit->getReturnValue() == nullptr || exit->getReturnValue() == result;
    const auto* phi = llvm::dyn_cast<llvm::PHINode>(next);
    if (phi != nullptr && llvm::is_contained(phi->incoming_values(), result)) result = phi;
    if (next->isTerminator() && next->getNumSuccessors() == 1 && copies) {
      next = &next->getSuccessor(0)->front();
    } else if (phi != nullptr || next->isLifetimeStartOrEnd() || next->isDebugOrPseudoInst()) {
      next = next->getNextNode();
    } else {
      break;
    }
  }
  return false;
}

/// A function's callees by name; the empty name stands for calls through pointers.
struct Callees {
  explicit Callees(const llvm::Function& function) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call == nullptr || call->isInlineAsm() || llvm::isa<llvm::IntrinsicInst>(call)) continue;
      const llvm::Function* callee = call->getCalledFunction();
      (is_jump(*call) ? jumped_to : called).insert(callee != nullptr ? name_of(*callee) : "");
    }
  }
  std::set<std::string> jumped_to;
  std::set<std::string> called;
};

void note_cycle(const std::vector<std::string>& members, const llvm::Module& baseline,
                BaselineFunctions& functions) {
  bool stacks = false;
  int64_t largest = kInlined;
  for (const std::string& name : members) {
    const llvm::Function* function = baseline.getFunction(name);
    if (function == nullptr || function->isDeclaration()) continue;
    const Callees callees(*function);
    stacks |=
        llvm::any_of(members, [&](const auto& other) { return callees.called.contains(other); });
    largest = std::max(largest, functions[name].frame());
  }
  for (const std::string& name : members) {
    if (!functions.contains(name)) functions[name].set_frame(largest);
    functions[name].set_recursive(stacks);
    // The baseline made a loop of the recursion, so its depth has no bound.
    if (!stacks) functions[name].mutable_only_jumps_to()->Add(members.begin(), members.end());
  }
}

}  // namespace

void note_stack_use(llvm::Module& input, const llvm::Module& baseline, const Frames& frames,
                    BaselineFunctions& functions) {
  const llvm::TargetLibraryInfoImpl library(triple_of(baseline));
  for (const llvm::Function& function : baseline) {
    if (function.isDeclaration()) continue;
    pb::BaselineFunction& known = functions[name_of(function)];
    if (const auto frame = frames.find(name_of(function)); frame != frames.end())
      known.set_frame(frame->second);
    const Callees callees(function);
    for (const std::string& callee : callees.jumped_to) {
      llvm::LibFunc unused{};
      if (!callees.called.contains(callee) && !library.getLibFunc(callee, unused))
        known.add_only_jumps_to(callee);
    }
  }
  llvm::CallGraph graph(input);
  for (auto cycle = llvm::scc_begin(&graph); !cycle.isAtEnd(); ++cycle) {
    std::vector<std::string> members;
    for (const llvm::CallGraphNode* node : *cycle) {
      if (node->getFunction() != nullptr) members.push_back(name_of(*node->getFunction()));
    }
    if (cycle.hasCycle()) note_cycle(members, baseline, functions);
  }
}

int64_t variable_bytes(const llvm::Function& function) {
  int64_t bytes = 0;
  for (const llvm::Instruction& instruction : function.getEntryBlock()) {
    const auto* slot = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (slot == nullptr) continue;
    if (const auto size = slot->getAllocationSize(function.getParent()->getDataLayout()))
      bytes += static_cast<int64_t>(size->getKnownMinValue());
  }
  return bytes;
}

StackLimits::StackLimits(const BaselineFunctions& functions, uint32_t growth)
    : functions_(functions),
      growth_(growth),
      recursive_growth_(std::min<int64_t>(growth, kRecursiveGrowth)) {
  for (const auto& [name, function] : functions) largest_ = std::max(largest_, function.frame());
}

StackLimits StackLimits::for_speed(const BaselineFunctions& functions) {
  StackLimits limits(functions, 64 << 10);
  limits.recursive_growth_ = 1 << 10;
  limits.only_needs_one_jump_ = true;
  return limits;
}

std::pair<int64_t, int64_t> StackLimits::bounds(const llvm::Function& function) const {
  if (functions_.empty()) return {0, INT64_MAX};
  const auto known = functions_.find(name_of(function));
  const bool inlined = known == functions_.end() || known->second.frame() == kInlined;
  const bool recursive = known != functions_.end() && known->second.recursive();
  const int64_t before = inlined ? largest_ : known->second.frame();
  const int64_t limit = before + (recursive ? recursive_growth_ : growth_);
  // -Wframe-larger-than
  const auto warned =
      static_cast<int64_t>(function.getFnAttributeAsParsedInteger("warn-stack-size", limit));
  return {before, std::clamp(warned, before, limit)};
}

std::optional<std::string> StackLimits::lost_jump(const llvm::Function& function) const {
  const auto known = functions_.find(name_of(function));
  if (known == functions_.end() || known->second.only_jumps_to().empty()) return std::nullopt;
  const Callees callees(function);
  for (const std::string& callee : known->second.only_jumps_to()) {
    if (callees.called.contains(callee) &&
        !(only_needs_one_jump_ && callees.jumped_to.contains(callee)))
      return callee;
  }
  return std::nullopt;
}

std::optional<int64_t> StackLimits::limit_for(const llvm::Function& function) const {
  return lost_jump(function) ? std::nullopt : std::optional(bounds(function).second);
}

std::optional<std::string> StackLimits::objection(const llvm::Function& function,
                                                  int64_t frame) const {
  if (const auto [before, limit] = bounds(function); frame > limit) {
    return fmt::format("the stack frame of {} would grow from {} to {} bytes, and its limit is {}",
                       name_of(function), before, frame, limit);
  }
  if (const auto callee = lost_jump(function)) {
    return fmt::format("{} would keep its stack frame while it calls {}, and the baseline does not",
                       name_of(function), callee->empty() ? "through a pointer" : *callee);
  }
  return std::nullopt;
}

}  // namespace optswarm
