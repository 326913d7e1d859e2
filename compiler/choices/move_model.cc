#include "compiler/choices/move_model.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/guards/stack_limits.h"

namespace optswarm {
namespace {

using machine::Convention;

constexpr int kCopy = 4;
/// For each preserved register that a function has to overwrite, and for a frame made only for
/// that.
constexpr int kOverwrite = kCopy;
constexpr int kFrame = 2 * kCopy;
/// More than any convention saves.
constexpr int kNever = 1 << 16;
/// A frame of AArch64's that grows past 255 bytes saves a further register to reach its far end.
/// With so many bytes of variables, saved registers and spills may bring it near that.
constexpr int64_t kLargeFrame = 96;

const llvm::CallBase* as_real_call(const llvm::Instruction& one) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&one);
  return call != nullptr && (call->getIntrinsicID() == 0 || llvm::isa<llvm::MemIntrinsic>(call))
             ? call
             : nullptr;
}

bool is_made_anew(const llvm::Value& value) {
  return llvm::isa<llvm::Constant, llvm::AllocaInst>(value.stripInBoundsConstantOffsets());
}

}  // namespace

/// Fills in one function's Body.
class MoveModel::Reader {
 public:
  Reader(MoveModel& model, const llvm::Function& function)
      : number_(model.numbers_[&function]), body_(model.bodies_[number_]) {
    body_.may_recur = !function.doesNotRecurse();
    body_.has_large_frame = function.isVarArg() || variable_bytes(function) >= kLargeFrame;
    for (const llvm::Argument& argument : function.args()) {
      if (argument.getArgNo() < Convention::kUsual && !argument.use_empty()) place_of(argument);
    }
    for (const llvm::Instruction& one : llvm::instructions(function)) {
      const llvm::CallBase* call = as_real_call(one);
      if (call == nullptr) continue;
      const int callee = model.numbers_.lookup(call->getCalledFunction());
      std::vector<int>& callers = model.bodies_[callee].callers;
      if (callee != number_ && (callers.empty() || callers.back() != number_))
        callers.push_back(number_);
      add(*call, callee);
    }
    for (const auto& [value, place] : places_) trace(*value, body_.values[place]);
  }

 private:
  int place_of(const llvm::Value& value) {
    const auto [entry, fresh] = places_.try_emplace(&value, body_.values.size());
    if (!fresh) return entry->second;
    Value& added = body_.values.emplace_back();
    const auto* argument = llvm::dyn_cast<llvm::Argument>(&value);
    const auto* instruction = llvm::dyn_cast<llvm::Instruction>(&value);
    if (argument != nullptr && argument->getArgNo() < Convention::kUsual) {
      added.source = Value::Source::kArgument;
      added.position = argument->getArgNo();
    } else if (instruction != nullptr && as_real_call(*instruction) != nullptr) {
      added.source = Value::Source::kResult;
    }
    return entry->second;
  }

  void add(const llvm::CallBase& call, int callee) {
    const int number = static_cast<int>(body_.calls.size());
    blocks_[call.getParent()].emplace_back(&call, number);
    Call added{.callee = callee};
    for (unsigned i = 0; i < std::min<unsigned>(call.arg_size(), Convention::kUsual); ++i) {
      if (is_made_anew(*call.getArgOperand(i))) continue;
      added.arguments.at(i) = place_of(*call.getArgOperand(i));
      body_.values[added.arguments.at(i)].passes.push_back({number, i, /*fresh=*/false});
    }
    body_.calls.push_back(added);
    const llvm::Instruction* next = call.getNextNode();
    body_.only_tail_calls &= call.isTailCall() && next->isTerminator();
  }

  /// Walks back from each use to where the value is made.
  void trace(const llvm::Value& value, Value& facts) {
    const auto* made = llvm::dyn_cast<llvm::Instruction>(&value);
    llvm::DenseSet<const llvm::BasicBlock*> seen;
    std::vector<const llvm::Instruction*> needs;
    const auto need_after = [&](const llvm::BasicBlock* block) {
      if (seen.insert(block).second) needs.push_back(block->getTerminator());
    };
    for (const llvm::Use& use : value.uses()) {
      const auto* join = llvm::dyn_cast<llvm::PHINode>(use.getUser());
      if (join != nullptr) need_after(join->getIncomingBlock(use));
      if (join == nullptr) needs.push_back(llvm::cast<llvm::Instruction>(use.getUser()));
    }
    while (!needs.empty()) {
      const llvm::Instruction* need = needs.back();
      needs.pop_back();
      const bool made_here = made != nullptr && made->getParent() == need->getParent();
      for (const auto& [call, number] : blocks_[need->getParent()]) {
        if (call->comesBefore(need) && (!made_here || made->comesBefore(call)))
          facts.outlives.push_back(number);
      }
      if (!made_here) llvm::for_each(llvm::predecessors(need->getParent()), need_after);
    }
    llvm::sort(facts.outlives);
    facts.outlives.erase(llvm::unique(facts.outlives), facts.outlives.end());
    for (Pass& pass : facts.passes)
      pass.fresh = facts.outlives.empty() || pass.call <= facts.outlives[0];
  }

  int number_;
  Body& body_;
  llvm::DenseMap<const llvm::Value*, int> places_;
  llvm::DenseMap<const llvm::BasicBlock*, std::vector<std::pair<const llvm::CallBase*, int>>>
      blocks_;
};

MoveModel::MoveModel(const llvm::Module& module) : bodies_(1) {
  for (const llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    numbers_[&function] = static_cast<int>(bodies_.size());
    bodies_.emplace_back();
  }
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration()) Reader(*this, function);
  }
}

void MoveModel::set(const llvm::Function& function, const Convention& convention) {
  Places& places = bodies_[numbers_.lookup(&function)].places = Body().places;
  std::ranges::copy(convention.places, places.begin());
}

int MoveModel::cost_around(const llvm::Function& function) const {
  const Body& body = bodies_[numbers_.lookup(&function)];
  int total = cost(body);
  for (const int caller : body.callers) total += cost(bodies_[caller]);
  return total;
}

int MoveModel::cost(const Body& body) const {
  int total = 0;
  for (int value = 0; value < std::ssize(body.values); ++value) total += cost(body, value);
  unsigned overwritten = 0;
  for (const Call& call : body.calls) {
    for (const auto [place, value] : llvm::zip(bodies_[call.callee].places, call.arguments)) {
      const bool is_there = value >= 0 && body.values[value].source == Value::Source::kArgument &&
                            body.places.at(body.values[value].position) == place;
      if (place >= Convention::kUsual && !is_there) overwritten |= 1U << place;
    }
  }
  const bool is_spared =
      spares_recursions_ && body.may_recur && (body.only_tail_calls || body.has_large_frame);
  return total + (is_spared ? kNever : kOverwrite) * std::popcount(overwritten) +
         (overwritten != 0 && body.only_tail_calls ? kFrame : 0);
}

/// A value has one home, and is copied wherever else it comes or goes.
int MoveModel::cost(const Body& body, int value) const {
  const Value& facts = body.values[value];
  const int source = facts.source == Value::Source::kArgument ? body.places.at(facts.position)
                     : facts.source == Value::Source::kResult ? 0
                                                              : -1;
  std::array<int, Convention::kPlaces> visits{};
  if (source >= 0) ++visits.at(source);
  for (const Pass& pass : facts.passes) {
    const int place = bodies_[body.calls[pass.call].callee].places.at(pass.position);
    if (!pass.fresh || place != source) ++visits.at(place);
  }
  const int all = std::accumulate(visits.begin(), visits.end(), 0);
  if (!facts.outlives.empty()) std::fill_n(visits.begin(), Convention::kUsual, 0);
  if (std::ranges::max(visits) == 0) return kCopy * all;
  for (const int number : facts.outlives) {
    const Call& call = body.calls[number];
    for (const auto [place, other] : llvm::zip(bodies_[call.callee].places, call.arguments)) {
      if (other != value) visits.at(place) = 0;
    }
  }
  return kCopy * (all - std::ranges::max(visits));
}

}  // namespace optswarm
