// Finds generated values that take a run another way at one place, and the same way up to there.
//
// It walks from the term at that place down to a draw, and undoes each operation on the way. Then
// it works the tape out anew, and mends the first guard that the change has broken in the same
// manner. This is the local search of Niemetz, Preiner and Biere (CAV 2016). It may miss a
// solution, and through an opaque term it guesses.
#pragma once

#include "check/ir/tape.h"

namespace optswarm::check {

/// A new value for the draw of this number.
struct Change {
  size_t draw;
  uint64_t value;
};

/// A term, and the value or range that it should have.
struct Aim {
  Guard guard;
  /// For a comparison of integers: its two sides have to be as near as that outcome allows.
  bool at_boundary = false;
};

class Solver {
 public:
  /// It keeps to the first `guards` guards of the tape. One seed gives one answer.
  Solver(const Tape& tape, size_t guards, uint64_t seed);

  /// Empty if it finds no way.
  std::vector<Change> solve(const Aim& aim);
  /// Other values for a run that goes the same way. Variation 0 flips each bit that is free to
  /// change, and 1 those of the low byte; the others go by chance.
  std::vector<Change> vary(unsigned variation);

  /// The terms and guards that it has looked at.
  uint64_t work = 0;

 private:
  uint64_t roll() { return mix(++rolls_, seed_); }
  void start(size_t terms);
  [[nodiscard]] uint64_t input(const Term& term, unsigned number) const;
  /// Works out the terms after those that have changed.
  void propagate();
  /// Null if all hold.
  const Guard* broken_guard();
  [[nodiscard]] bool is_met(const Aim& aim) const;
  [[nodiscard]] std::vector<Change> changes() const;

  // Each changes draws towards its end, and returns false if it sees no way.
  bool approach(const Guard& guard);
  bool want(uint16_t number, uint64_t value, uint64_t mask);
  bool want_of_arithmetic(const Term& term, uint64_t goal, uint64_t mask);
  bool want_of_logic(const Term& term, uint64_t value, uint64_t mask);
  bool want_of_shift(const Term& term, uint64_t goal, uint64_t mask);
  bool want_of_select(const Term& term, uint64_t value, uint64_t mask);
  bool want_of_table(const Term& term, uint64_t value, uint64_t mask);
  bool want_of_comparison(const Term& term, bool outcome, bool at_boundary);
  /// Which of the first two inputs to change.
  unsigned side_of(const Term& term);
  uint64_t wild(const Term& draw);

  const Tape& tape_;
  std::span<const Guard> guards_;
  uint64_t seed_;
  uint64_t rolls_ = 0;
  /// The value of each term under the changes so far.
  std::vector<uint64_t> now_;
  size_t first_changed_ = 0;
  /// Calls of `want` that the present step may still make.
  int allowance_ = 0;
  /// Whether the likeliest values have been tried.
  bool has_failed_ = false;
};

}  // namespace optswarm::check
