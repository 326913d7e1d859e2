#include "compiler/inspect/state.h"

#include <algorithm>

namespace optswarm::inspect {
namespace {

Value sum(Value a, Value b) {
  if (a.base == Value::kConstant) std::swap(a, b);
  if (a.base == Value::kUnknown || b.base != Value::kConstant) return {};
  return {a.base, a.offset + b.offset};
}

Value constant(int64_t number) { return {Value::kConstant, number}; }

}  // namespace

State::State(const InstructionSet& set, int link) : set_(&set), link_(link) {
  slots_.fill(kNoSlot);
  for (int number = 0; number < kRegisters; ++number) values_[number] = {number, 0};
  if (set.pushed == 0) return;
  values_[link] = {};
  slots_[link] = 0;
}

Value State::value(int number) const {
  return number == kNoRegister ? constant(0) : values_[number];
}

std::optional<int64_t> State::slot(int number) const {
  return slots_[number] != kNoSlot ? std::optional<int64_t>(slots_[number]) : std::nullopt;
}

std::optional<int64_t> State::height() const {
  const Value top = values_[set_->stack_pointer];
  return top.base == set_->stack_pointer ? std::optional<int64_t>(int64_t{top.offset})
                                         : std::nullopt;
}

void State::set(int number, Value given) {
  if (set_->word == 4) given.offset = static_cast<int32_t>(given.offset);
  values_[number] = given;
  const auto top = number == set_->stack_pointer ? height() : std::nullopt;
  if (!top) return;
  for (int32_t& place : slots_) {
    if (place < *top) place = kNoSlot;
  }
}

void State::move_stack(int64_t bytes) {
  if (bytes != 0) set(set_->stack_pointer, sum(value(set_->stack_pointer), constant(bytes)));
}

Value State::loaded(int to, Value address) const {
  // It comes back from a shadow stack.
  if (address.base != set_->stack_pointer)
    return to == link_ && slot(to) && address.base < kRegisters ? Value{to, 0} : Value();
  const auto* saved = std::ranges::find(slots_, int64_t{address.offset});
  if (saved != slots_.end()) return {saved - slots_.begin(), 0};
  const bool is_general = ((set_->preserved | set_->scratch | only(set_->link)) & only(to)) != 0;
  return !is_general && address.offset == stored_at_ ? stored_ : Value();
}

void State::store(Value stored, Value address) {
  if (address.base != set_->stack_pointer) return;
  std::ranges::replace(slots_, static_cast<int32_t>(address.offset), kNoSlot);
  if (stored.base == Value::kConstant || address.offset == stored_at_) {
    stored_ = stored.base == Value::kConstant ? stored : Value();
    stored_at_ = address.offset;
  }
  if (stored.base >= kRegisters || stored.offset != 0) return;
  const auto first = static_cast<int>(stored.base);
  // Any other may be an argument that goes into a variable, which can change behind our back.
  const Registers saved = set_->preserved | only(link_) | only(set_->link);
  if ((saved & only(first)) != 0 && !slot(first))
    slots_[first] = static_cast<int32_t>(address.offset);
}

Value State::result_of(const Step& step, const CodeFile& file) const {
  const Value a = value(step.a);
  const Value b = value(step.b);
  const bool is_constant = a.base == Value::kConstant;
  switch (step.kind) {
    case Step::Kind::kAdd:
      return sum(sum(a, b), constant(step.constant));
    case Step::Kind::kSubtract:
      return b.base == Value::kConstant ? sum(a, constant(-b.offset)) : Value();
    case Step::Kind::kShift:
      // The second half of aligning by two shifts.
      if (a.base == Value::kRealigned && step.b == kNoRegister) return a;
      return is_constant ? sum(constant(int64_t{a.offset} << (step.constant & 63)), b) : Value();
    case Step::Kind::kAlign:
      if (a.base != set_->stack_pointer && a.base != Value::kRealigned) return {};
      return {Value::kRealigned, a.offset - std::max<int64_t>(step.constant - set_->word, 0)};
    case Step::Kind::kSetUpper:
      return is_constant ? constant((a.offset & 0xffff) + step.constant) : Value();
    case Step::Kind::kLiteral: {
      const std::optional<uint64_t> word = file.word_at(step.constant);
      return word ? constant(static_cast<int64_t>(*word)) : Value();
    }
    default:
      return loaded(step.to, sum(a, constant(step.constant)));
  }
}

void State::execute(const Instruction& instruction, const CodeFile& file) {
  Registers unexplained = instruction.writes;
  if (instruction.flow != Instruction::Flow::kNext) unexplained &= ~only(set_->stack_pointer);
  if (instruction.flow == Instruction::Flow::kCall) unexplained = 0;
  for (const Step& step : instruction.steps) {
    if (step.kind == Step::Kind::kStore) {
      store(value(step.to), sum(value(step.a), constant(step.constant)));
    } else {
      set(step.to, result_of(step, file));
      unexplained &= ~only(step.to);
    }
  }
  for (int number = 0; unexplained != 0; ++number, unexplained >>= 1) {
    if ((unexplained & 1) != 0) values_[number] = {};
  }
}

void State::enter(const Instruction& call) {
  move_stack(-set_->pushed);
  if (set_->pushed == 0 && call.link != kNoRegister)
    set(call.link, constant(static_cast<int64_t>(call.end())));
}

void State::forget_scratch() {
  for (int number = 0; number < kRegisters; ++number) {
    if (((set_->scratch | only(set_->link)) & only(number)) != 0) values_[number] = {};
  }
  stored_ = {};
}

bool State::meet(const State& other) {
  bool changed = false;
  const auto keep_common = [&]<class T>(T& own, const T& others, const T& nothing) {
    if (own == others || own == nothing) return;
    own = nothing;
    changed = true;
  };
  for (int number = 0; number < kRegisters; ++number) {
    keep_common(values_[number], other.values_[number], Value());
    keep_common(slots_[number], other.slots_[number], kNoSlot);
  }
  keep_common(stored_, stored_at_ == other.stored_at_ ? other.stored_ : Value(), Value());
  return changed;
}

}  // namespace optswarm::inspect
