#include "check/ir/tape.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace optswarm::check {
namespace {

uint64_t loose_bits(const Term& term, uint64_t first, uint64_t second) {
  const auto upwards = [](uint64_t bits) { return bits | -bits; };
  const unsigned shift = term.given[1] & 63;
  switch (term.op) {
    case Term::kAdd:
    case Term::kSub:
      return upwards(first | second);
    case Term::kMul:
      if (first != 0 && second != 0) break;
      return upwards(first | second) << (std::countr_zero(term.given[first != 0 ? 1 : 0]) & 63);
    case Term::kAnd:
      return (first | second) & (first | term.given[0]) & (second | term.given[1]);
    case Term::kOr:
      return (first | second) & (first | ~term.given[0]) & (second | ~term.given[1]);
    case Term::kXor:
    case Term::kResize:
      return first | second;
    case Term::kShl:
      if (second != 0) break;
      return first << shift;
    case Term::kLShr:
      if (second != 0) break;
      return first >> shift;
    case Term::kSplice:
      return second | (first >> term.from & low_bits(term.given[2])) << term.detail;
    default:
      break;
  }
  return ~uint64_t{0};
}

template <typename Number>
uint8_t relation_of(Number left, Number right) {
  if (left == right) return Term::kEqual;
  if (left < right) return Term::kLess;
  return left > right ? Term::kGreater : Term::kUnordered;
}

uint8_t relation_of(const Term& term, uint64_t left, uint64_t right) {
  if (term.kind == Term::kReal)
    return relation_of(real_from(left, term.from), real_from(right, term.from));
  if (term.kind == Term::kSigned)
    return relation_of(extended(left, term.from), extended(right, term.from));
  return relation_of(left, right);
}

uint64_t entry_of(const Table& table, uint64_t address, unsigned width) {
  const uint64_t offset = address - table.base;
  uint64_t entry = 0;
  for (unsigned i = 0; offset < table.bytes.size() && 8 * i < width; ++i)
    entry |= uint64_t{table.bytes[std::min(offset + i, table.bytes.size() - 1)].value} << 8 * i;
  return entry;
}

uint64_t unmasked(const Tape& tape, const Term& term, uint64_t a, uint64_t b, uint64_t c) {
  const unsigned width = term.width;
  // The quotient by -1 can overflow.
  const bool divides = b != 0 && extended(b, width) != -1;
  switch (term.op) {
    case Term::kAdd:
      return a + b;
    case Term::kSub:
      return a - b;
    case Term::kMul:
      return a * b;
    case Term::kUDiv:
      return b != 0 ? a / b : 0;
    case Term::kSDiv:
      return divides ? extended(a, width) / extended(b, width) : -a;
    case Term::kURem:
      return b != 0 ? a % b : 0;
    case Term::kSRem:
      return divides ? extended(a, width) % extended(b, width) : 0;
    case Term::kShl:
      return a << (b & 63);
    case Term::kLShr:
      return a >> (b & 63);
    case Term::kAShr:
      return extended(a, width) >> (b & 63);
    case Term::kAnd:
      return a & b;
    case Term::kOr:
      return a | b;
    case Term::kXor:
      return a ^ b;
    case Term::kSExt:
      return extended(a, term.from);
    case Term::kSelect:
      return a != 0 ? b : c;
    case Term::kCompare:
      return (relation_of(term, a, b) & term.detail) != 0 ? 1 : 0;
    case Term::kToReal:
      return bits_from(static_cast<double>(extended(a, term.from)), width);
    case Term::kToInteger: {
      const double real = real_from(a, term.from);
      return std::abs(real) < 9e18 ? static_cast<int64_t>(real) : 0;
    }
    case Term::kSplice:
      return (b & ~(low_bits(c) << term.detail)) | (a >> term.from & low_bits(c)) << term.detail;
    case Term::kLookup:
      return entry_of(tape.tables[b], a, width);
    default:
      return a;
  }
}

}  // namespace

double real_from(uint64_t bits, unsigned width) {
  return width == 32 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                     : std::bit_cast<double>(bits);
}

uint64_t bits_from(double real, unsigned width) {
  return width == 32 ? std::bit_cast<uint32_t>(static_cast<float>(real))
                     : std::bit_cast<uint64_t>(real);
}

uint64_t evaluate(const Tape& tape, const Term& term, const std::array<uint64_t, 3>& inputs) {
  return unmasked(tape, term, inputs[0], inputs[1], inputs[2]) & low_bits(term.width);
}

uint16_t Tape::add(Term term) {
  if (terms.size() > UINT16_MAX || term.width > 64 || term.from > 64) return 0;
  term.loose = loose_bits(term, terms[term.inputs[0]].loose, terms[term.inputs[1]].loose) &
               low_bits(term.width);
  if (term.loose == 0) return 0;
  terms.push_back(term);
  return terms.size() - 1;
}

uint16_t Tape::add(Term term, const Cell& result, std::initializer_list<const Cell*> operands) {
  size_t count = 0;
  for (const Cell* operand : operands) {
    term.inputs[count] =
        term_of(*operand, term.op == Term::kSelect && count > 0 ? term.width : term.from);
    term.given[count++] = operand->word();
  }
  term.value = result.word();
  return term.inputs == std::array<uint16_t, 3>{} ? 0 : add(term);
}

uint16_t Tape::term_of(const Cell& cell, unsigned width) {
  if (cell.origin == 0 || terms[cell.origin].value == cell.bits) return cell.origin;
  return add({.op = Term::kOpaque,
              .width = static_cast<uint8_t>(width),
              .inputs = {cell.origin},
              .given = {terms[cell.origin].value},
              .value = cell.word()});
}

}  // namespace optswarm::check
