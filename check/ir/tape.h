// How the values of a run come from its generated ones, and where it went. It only steers the
// search for inputs: an error here costs coverage, and cannot change a verdict.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "check/ir/cell.h"

namespace optswarm::check {

/// One operation on values of at most 64 bits.
struct Term {
  enum Op : uint8_t {
    /// A generated value; `given[0]` is its place among the draws.
    kDraw,
    // In LLVM's meaning.
    kAdd,
    kSub,
    kMul,
    kUDiv,
    kSDiv,
    kURem,
    kSRem,
    kShl,
    kLShr,
    kAShr,
    kAnd,
    kOr,
    kXor,
    kSExt,
    kSelect,
    /// Truncation, or extension with zeros.
    kResize,
    /// `detail` has the Relations under which it is true.
    kCompare,
    /// Between a signed integer and a float or a double.
    kToReal,
    kToInteger,
    /// The second input, with `given[2]` bits at `detail` taken from the first at `from`.
    kSplice,
    /// A read of the table `given[1]` at the address that is its first input.
    kLookup,
    /// It depends on its first input, in a way that the tape does not have.
    kOpaque,
  };
  enum Relation : uint8_t { kEqual = 1, kGreater = 2, kLess = 4, kUnordered = 8 };
  /// What a comparison takes its inputs for, and what a draw is.
  enum Kind : uint8_t { kUnsigned, kSigned, kPointer, kReal };

  Op op = kDraw;
  uint8_t width = 0;
  /// The width of its first input.
  uint8_t from = 0;
  uint8_t detail = 0;
  Kind kind = kUnsigned;
  /// Earlier terms, or 0 for a constant; and their values in the run.
  std::array<uint16_t, 3> inputs{};
  std::array<uint64_t, 3> given{};
  uint64_t value = 0;
  /// The bits that other generated values may change.
  uint64_t loose = 0;
};

/// What a term has to keep to, if a run is to go the same way.
struct Guard {
  uint16_t term = 0;
  uint64_t low = 0;
  uint64_t high = 0;
  uint64_t alignment = 1;

  [[nodiscard]] bool admits(uint64_t value) const {
    return value >= low && value <= high && (value & (alignment - 1)) == 0;
  }
};

struct Table {
  uint64_t base;
  std::span<const InitialByte> bytes;
};

class Tape {
 public:
  /// Each returns the new term, or 0 if there is no room for it.
  uint16_t add(Term term);
  /// Notes `result`, of an operation on one to three cells, if any of them has a term.
  uint16_t add(Term term, const Cell& result, std::initializer_list<const Cell*> operands);
  /// A term with the cell's very value, of which its origin may be only a source.
  uint16_t term_of(const Cell& cell, unsigned width);

  /// The run has kept to this.
  void hold(const Guard& guard) {
    if (guard.term != 0) guards.push_back(guard);
  }
  /// The run has not kept to this, and so may be about to go wrong.
  void miss(const Guard& guard) {
    if (guard.term != 0) missed = {guard, guards.size()};
  }

  /// The first is a stand-in.
  std::vector<Term> terms{1};
  std::vector<Guard> guards;
  std::vector<Table> tables;
  /// The last miss, and the number of guards before it.
  std::optional<std::pair<Guard, size_t>> missed;
};

inline uint64_t low_bits(unsigned count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}
inline int64_t extended(uint64_t value, unsigned width) {
  return static_cast<int64_t>(value << (64 - width)) >> (64 - width);
}
/// Of a float, if `width` is 32, or else of a double.
double real_from(uint64_t bits, unsigned width);
uint64_t bits_from(double real, unsigned width);

/// The value of a term that is no draw and not opaque, if its inputs are these.
uint64_t evaluate(const Tape& tape, const Term& term, const std::array<uint64_t, 3>& inputs);

}  // namespace optswarm::check
