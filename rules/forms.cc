#include "rules/forms.h"

#include <numeric>

namespace optswarm::rules {
namespace {

using Coding = Field::Coding;
using emulator::low_bits;

constexpr std::array<uint32_t, 4> kRepeats{1, 0x00010001, 0x01000100, 0x01010101};
constexpr int64_t kPositive = 0x100;

/// In a Form, Thumb's four-byte instructions are as its manual writes them. RISC-V's end in 11.
uint32_t swapped(const Form& form, uint32_t code) {
  return form.bits >> 29 == 0b111 ? std::rotl(code, 16) : code;
}

std::optional<int64_t> modified(uint32_t value) {
  for (uint32_t kind = 0; kind < kRepeats.size(); ++kind) {
    const uint32_t byte = (kind == 2 ? value >> 8 : value) & 0xFF;
    if (byte * kRepeats.at(kind) == value) return kind << 8 | byte;
  }
  const int turn = std::countl_zero(value) + 8;
  const uint32_t byte = std::rotl(value, turn);
  return byte <= 0xFF ? std::optional(turn << 7 | (byte & 0x7F)) : std::nullopt;
}

/// The bits that stand for an operand, before they are cut into pieces.
std::optional<int64_t> raw_of(const Field& field, int64_t value, int64_t before) {
  if (field.kind == Field::Kind::kRegister)
    return emulator::bit(field.registers, static_cast<int>(value)) ? std::optional(value)
                                                                   : std::nullopt;
  if (value < field.least || value > field.most) return std::nullopt;
  switch (field.coding) {
    case Coding::kModified:
      return modified(value);
    case Coding::kWithSign:
      return value < 0 ? -value : value | kPositive;
    case Coding::kWidth:
    case Coding::kLastBit:
      if (before + value > 32) return std::nullopt;
      return value - 1 + (field.coding == Coding::kLastBit ? before : 0);
    default:
      return (value & low_bits(field.pieces[0].from)) == 0 ? std::optional(value) : std::nullopt;
  }
}

int64_t value_of(const Field& field, uint32_t code, int64_t before) {
  int64_t raw = 0;
  int bits = 0;
  for (const auto& [from, count, at] : field.pieces) {
    raw |= static_cast<int64_t>((code >> at & low_bits(count)) << from);
    bits = std::max(bits, from + count);
  }
  switch (field.coding) {
    case Coding::kModified:
      return static_cast<int32_t>(
          raw < 0x400 ? (raw & 0xFF) * kRepeats.at(raw >> 8)
                      : std::rotr<uint32_t>(0x80 | (raw & 0x7F), static_cast<int>(raw >> 7)));
    case Coding::kWithSign:
      return raw >= kPositive ? raw - kPositive : -raw;
    case Coding::kWidth:
      return raw + 1;
    case Coding::kLastBit:
      return raw + 1 - before;
    default:
      return field.least < 0 ? emulator::signed_of(raw, bits) : raw;
  }
}

}  // namespace

std::optional<uint32_t> Instance::code() const {
  uint32_t bits = form->bits;
  for (size_t i = 0; i < form->fields.size(); ++i) {
    const auto raw = raw_of(form->fields[i], operands.at(i), i > 0 ? operands.at(i - 1) : 0);
    if (!raw) return std::nullopt;
    for (const auto& [from, count, at] : form->fields[i].pieces)
      bits |= (*raw >> from & low_bits(count)) << at;
  }
  if (form->suits != nullptr && !form->suits(operands)) return std::nullopt;
  return swapped(*form, bits);
}

int bytes_of(const Sequence& sequence) {
  return std::transform_reduce(sequence.begin(), sequence.end(), 0, std::plus(),
                               std::mem_fn(&Instance::bytes));
}

std::optional<equivalence::Code> code_of(const Sequence& sequence) {
  equivalence::Code code;
  for (const Instance& one : sequence) {
    const std::optional<uint32_t> bits = one.code();
    if (!bits) return std::nullopt;
    code.push_back(*bits);
  }
  return code;
}

std::optional<Instance> InstructionSet::decode(uint32_t code) const {
  for (const Form& form : forms) {
    const uint32_t bits = swapped(form, code);
    if ((bits & form.bits) != form.bits) continue;
    Instance one{&form};
    for (size_t i = 0; i < form.fields.size(); ++i)
      one.operands.at(i) = value_of(form.fields[i], bits, i > 0 ? one.operands.at(i - 1) : 0);
    if (one.code() == code) return one;
  }
  return std::nullopt;
}

const InstructionSet* instruction_set_named(std::string_view name) {
  for (const InstructionSet* set : {&thumb1(), &thumb2(), &rv32()}) {
    if (set->name == name) return set;
  }
  return nullptr;
}

}  // namespace optswarm::rules
