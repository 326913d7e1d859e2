#include "rules/alphabet.h"

#include <algorithm>

namespace optswarm::rules {
namespace {

using emulator::Op;

constexpr size_t kMostNumbers = 20;
constexpr size_t kMostCounts = 12;
constexpr size_t kFewCounts = 4;

/// The width of its access to memory, which is negative for a store; or 0.
int kind_of(const emulator::Instruction& meaning) {
  for (const emulator::MicroOp& op : meaning.ops) {
    if (op.op == Op::kLoad || op.op == Op::kStore) return op.op == Op::kLoad ? op.bytes : -op.bytes;
  }
  return 0;
}

void offer(std::vector<int64_t>& all, int64_t value, size_t most) {
  if (all.size() < most && std::ranges::count(all, value) == 0) all.push_back(value);
}

}  // namespace

Alphabet::Alphabet(const Window& window, const equivalence::Footprint& footprint)
    : window_(window),
      registers_(window.registers()),
      writable_(footprint.writes | window.dead),
      branches_(footprint.branches) {
  const Registers flags = window.set->flags();
  if ((writable_ & flags) != 0) writable_ |= flags;
  needs_flags_ = (footprint.writes & flags & ~window.dead) != 0;
  if (window.set->zero >= 0) registers_.push_back(window.set->zero);
  for (const Instance& one : window.code) {
    const emulator::Instruction& meaning =
        *equivalence::meaning_of(window.set->isa, one.code().value());
    needs_flags_ |= (meaning.reads & flags) != 0;
    if (kind_of(meaning) != 0) kinds_.push_back(kind_of(meaning));
  }
  const std::vector<int64_t> own = window.numbers();
  for (const Formula& formula : likely_formulas(own.size())) {
    const int64_t value = formula.value(own);
    offer(numbers_, value, kMostNumbers);
    if (value < 0 || value > 31) continue;
    offer(counts_, value, kMostCounts);
    offer(few_counts_, value, kFewCounts);
  }
}

/// A form with its first operands shows what all of that form do.
bool Alphabet::is_of_use(const Form& form) const {
  Instance one{&form};
  for (size_t i = 0; i < form.fields.size(); ++i) {
    const Field& field = form.fields[i];
    one.operands.at(i) = field.kind == Field::Kind::kRegister
                             ? 31 - std::countl_zero(field.registers & (0x7FFU >> i))
                             : std::clamp<int64_t>(0, field.least, field.most);
  }
  const std::optional<uint32_t> code = one.code();
  const emulator::Instruction* meaning =
      code ? equivalence::meaning_of(window_.set->isa, *code) : nullptr;
  if (meaning == nullptr) return true;
  // A wide instruction has a twin that leaves the flags alone.
  const Registers flags = window_.set->flags();
  if (form.bytes > 2 && !needs_flags_ && ((meaning->reads | meaning->writes) & flags) != 0)
    return false;
  return meaning->conditional
             ? branches_
             : kind_of(*meaning) == 0 || std::ranges::count(kinds_, kind_of(*meaning)) != 0;
}

Alphabet::Letters& Alphabet::of(int bytes) {
  const auto [entry, fresh] = letters_.try_emplace(bytes);
  if (!fresh) return entry->second;
  for (const Form& form : window_.set->forms) {
    if ((form.bytes == bytes || form.is_short != nullptr) && is_of_use(form))
      add_all({&form}, 0, bytes, entry->second);
  }
  return entry->second;
}

void Alphabet::add_all(Instance one, size_t field, int bytes, Letters& letters) {
  const std::vector<Field>& fields = one.form->fields;
  if (field == fields.size()) return add(one, bytes, letters);
  const bool follows_register = field > 0 && fields[field - 1].kind == Field::Kind::kRegister;
  const bool is_part =
      follows_register && one.form->text.ends_with(" #N") && !one.form->text.ends_with(", #N");
  const Field::Kind kind = fields[field].kind;
  for (const int64_t value : kind == Field::Kind::kRegister ? registers_
                             : kind == Field::Kind::kNumber ? numbers_
                             : is_part                      ? few_counts_
                                                            : counts_) {
    one.operands.at(field) = value;
    add_all(one, field + 1, bytes, letters);
  }
}

void Alphabet::add(const Instance& one, int bytes, Letters& letters) {
  const std::optional<uint32_t> code = one.bytes() == bytes ? one.code() : std::nullopt;
  const emulator::Instruction* meaning =
      code ? equivalence::meaning_of(window_.set->isa, *code) : nullptr;
  if (meaning == nullptr || (meaning->writes & ~writable_) != 0) return;
  const Letter letter{one, meaning, bytes, made_++};
  const Registers written = meaning->writes & ~window_.set->flags();
  if (meaning->conditional) {
    letters.branches.push_back(letter);
  } else if (kind_of(*meaning) != 0) {
    letters.accesses[kind_of(*meaning)].push_back(letter);
  } else if (written != 0 || needs_flags_) {
    letters.computations[written].push_back(letter);
  }
}

}  // namespace optswarm::rules
