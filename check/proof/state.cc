#include "check/proof/state.h"

#include <algorithm>

namespace optswarm::proof {
namespace {

using Kind = Values::Kind;

constexpr int64_t kSlot = 8;
/// x86-64's numbers in DWARF: the stack pointer, the return address, and what callees preserve.
constexpr int64_t kStackPointer = 7;
constexpr int64_t kReturnAddress = 16;
constexpr std::array<int64_t, 6> kPreserved{3, 6, 12, 13, 14, 15};

}  // namespace

Value Values::make(Kind kind, int64_t a, int64_t b, int64_t c) {
  const auto [entry, fresh] = numbers_.try_emplace({kind, a, b, c}, terms_.size());
  if (fresh) terms_.push_back(entry->first);
  return entry->second;
}

std::pair<Value, int64_t> Values::split(Value value) const {
  const auto& [kind, base, offset, unused] = terms_[value];
  return kind == Kind::kSum ? std::pair<Value, int64_t>(base, offset)
                            : std::pair(value, int64_t{0});
}

Value Values::plus(Value value, int64_t offset) {
  const auto [base, before] = split(value);
  return before + offset == 0 ? base : make(Kind::kSum, base, before + offset);
}

State::State(const Target& target, Values& values)
    : target_(target), values_(values), memory_(values.make(Kind::kFirst, -1)) {
  // Only a general register's value can come into another, or be read from another.
  const Value other = values.make(Kind::kFirst);
  for (unsigned unit = 0; unit < target.info.getNumRegUnits(); ++unit) {
    const unsigned owner = target.owner(unit);
    units_.push_back(target.is_general(owner) ? values.make(Kind::kFirst, owner) : other);
  }
}

Value State::read(unsigned number) const {
  const llvm::ArrayRef<unsigned> units = target_.units(number);
  Value value = units_[units[0]];
  if (llvm::all_of(units, [&](unsigned unit) { return units_[unit] == value; })) return value;
  for (const unsigned unit : units.drop_front())
    value = values_.make(Kind::kJoined, value, units_[unit], unit);
  return value;
}

void State::write(unsigned number, Value value) {
  for (const unsigned unit : target_.units(number)) units_[unit] = value;
}

Value State::memory() {
  std::erase_if(stack_, [&](const Slot& slot) {
    if (values_.kind_of(slot.content) == Kind::kWayBack) return false;
    memory_ = values_.make(Kind::kStored, memory_, slot.address, slot.content);
    return true;
  });
  return memory_;
}

void State::move_stack(Value top) {
  const auto [base, offset] = values_.split(top);
  if (base != values_.split(read(target_.stack_pointer)).first) memory();
  // A signal's handler may overwrite what lies below the stack pointer.
  std::erase_if(stack_, [&, base = base, offset = offset](const Slot& slot) {
    const auto place = values_.split(slot.address);
    return place.first != base || place.second < offset;
  });
  write(target_.stack_pointer, top);
}

void State::push(Value value) {
  const Value top = values_.plus(read(target_.stack_pointer), -kSlot);
  move_stack(top);
  stack_.push_back({top, value});
  pushed_[top] = value;
}

Value State::pop() {
  const Value top = read(target_.stack_pointer);
  const auto slot = std::ranges::find(stack_, top, &Slot::address);
  const Value value =
      slot != stack_.end() ? slot->content : values_.make(Kind::kLoaded, memory(), top);
  move_stack(values_.plus(top, kSlot));
  return value;
}

bool State::interpret(const Instruction& instruction) {
  if (!target_.calls_push()) return false;
  const llvm::StringRef name = instruction.name;
  const std::vector<Operand>& operands = instruction.operands;
  const auto is_number = [&](size_t place) {
    return operands[place].kind == Operand::Kind::kNumber;
  };
  const auto constant = [&](int64_t number) { return values_.make(Kind::kConstant, number); };
  const auto set = [&](Value value) {
    const unsigned whole = target_.whole(operands[0].reg());
    whole == target_.stack_pointer ? move_stack(value) : write(whole, value);
  };
  if (name == "PUSH64r") {
    push(read(operands[0].reg()));
  } else if (name == "PUSH64i32" && is_number(0)) {
    push(constant(static_cast<int32_t>(operands[0].number)));
  } else if (name == "POP64r") {
    set(pop());
  } else if (name == "MOV64rr") {
    set(read(operands[1].reg()));
  } else if (name == "MOV32ri" && is_number(1)) {
    set(constant(static_cast<uint32_t>(operands[1].number)));
  } else if (name == "MOV64ri32" && is_number(1)) {
    set(constant(static_cast<int32_t>(operands[1].number)));
  } else if (name == "LEA64r" && operands[0].reg() == target_.stack_pointer &&
             operands[1].reg() != 0 && operands[3].reg() == 0 && is_number(4) &&
             operands[5].reg() == 0) {
    set(values_.plus(read(operands[1].reg()), operands[4].number));
  } else if ((name == "ADD64ri32" || name == "SUB64ri32") && is_number(2) &&
             operands[0].reg() == target_.stack_pointer && operands[1].reg() == operands[0].reg()) {
    const Value old = read(target_.stack_pointer);
    set(values_.plus(old, name == "ADD64ri32" ? operands[2].number : -operands[2].number));
    for (const unsigned flags : instruction.description->implicit_defs())
      write(flags, values_.make(Kind::kFlags, old, instruction.opcode(), operands[2].number));
  } else {
    return false;
  }
  return true;
}

Unwound State::unwind(llvm::ArrayRef<const Row*> rows, llvm::ArrayRef<Value> ways_back) const {
  std::map<int64_t, Value> recovered;
  const auto value_of = [&](int64_t number) {
    if (const auto found = recovered.find(number); found != recovered.end()) return found->second;
    const auto named = target_.info.getLLVMRegNum(number, /*isEH=*/true);
    return named ? read(*named) : values_.lost();
  };
  for (size_t depth = rows.size(); depth-- > 0;) {
    const Row& row = *rows[depth];
    const Value frame = values_.plus(value_of(row.cfa_register), row.cfa_offset);
    std::map<int64_t, Row::Saved> rules = row.saved;
    rules.try_emplace(kReturnAddress, Row::Saved{false, -kSlot});
    std::map<int64_t, Value> outer = recovered;
    for (const auto& [number, rule] : rules) {
      const Value address = values_.plus(frame, rule.place);
      const auto found = pushed_.find(address);
      outer[number] = rule.in_register         ? value_of(rule.place)
                      : found != pushed_.end() ? found->second
                                               : values_.make(Kind::kSaved, address);
    }
    outer[kStackPointer] = frame;
    recovered = std::move(outer);
    if (depth > 0 && recovered[kReturnAddress] != ways_back[depth - 1]) return {};
  }
  Unwound unwound{recovered[kStackPointer], recovered[kReturnAddress],
                  values_.make(Kind::kConstant, static_cast<int64_t>(rows[0]->other))};
  for (const int64_t number : kPreserved) unwound.push_back(value_of(number));
  return unwound;
}

}  // namespace optswarm::proof
