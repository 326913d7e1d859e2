#include "check/ir/solver.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace optswarm::check {
namespace {

/// A tape of 32-bit operations, and the same operations on other draws.
class Formula {
 public:
  Cell draw(uint32_t value) {
    return {.bits = value, .origin = tape.add({.width = 32, .given = {draws_++}, .value = value})};
  }
  Cell apply(Term::Op op, const Cell& left, const Cell& right, uint8_t relations = 0) {
    const Term term{.op = op,
                    .width = static_cast<uint8_t>(op == Term::kCompare ? 1 : 32),
                    .from = 32,
                    .detail = relations};
    Cell result{.bits = evaluate(tape, term, {left.word(), right.word()})};
    result.origin = tape.add(term, result, {&left, &right});
    return result;
  }
  void hold(const Cell& cell) { tape.hold({cell.origin, cell.word(), cell.word()}); }

  std::vector<Change> solve(const Cell& cell, uint64_t value, bool at_boundary = false) const {
    return Solver(tape, tape.guards.size(), 1).solve({{cell.origin, value, value}, at_boundary});
  }

  Tape tape;

 private:
  uint64_t draws_ = 0;
};

Cell number(uint32_t value) { return {.bits = value}; }

TEST(Solver, UndoesAChainOfOperations) {
  std::mt19937 chance(1);  // NOLINT(bugprone-random-generator-seed): the test has to repeat.
  for (int trial = 0; trial < 200; ++trial) {
    const uint32_t addend = chance();
    const uint32_t key = chance();
    const uint32_t shift = chance() % 24;
    const auto field = [&](uint32_t x) { return ((x + addend) ^ key) >> shift & 0xFF; };
    const uint32_t start = chance();
    const uint32_t wanted = field(start) ^ (1 + chance() % 255);
    Formula formula;
    Cell cell = formula.apply(Term::kAdd, formula.draw(start), number(addend));
    cell = formula.apply(Term::kXor, cell, number(key));
    cell = formula.apply(Term::kLShr, cell, number(shift));
    cell = formula.apply(Term::kAnd, cell, number(0xFF));
    const std::vector<Change> changes = formula.solve(cell, wanted);
    ASSERT_EQ(changes.size(), 1);
    EXPECT_EQ(field(changes[0].value), wanted);
  }
}

TEST(Solver, MendsAGuardThatItsChangeBreaks) {
  Formula formula;
  const Cell index = formula.draw(1);
  const Cell size = formula.draw(2);
  formula.hold(formula.apply(Term::kCompare, index, size, Term::kLess));
  const std::vector<Change> changes = formula.solve(index, 500);
  ASSERT_EQ(changes.size(), 2);
  EXPECT_EQ(changes[0].value, 500);
  EXPECT_GT(changes[1].value, 500);
}

TEST(Solver, FindsNothingAgainstAGuard) {
  Formula formula;
  const Cell index = formula.draw(1);
  formula.hold(formula.apply(Term::kCompare, index, number(10), Term::kLess));
  EXPECT_TRUE(formula.solve(index, 500).empty());
}

TEST(Solver, GoesToEachSideOfABoundary) {
  Formula formula;
  const Cell less = formula.apply(Term::kCompare, formula.draw(1), number(100), Term::kLess);
  EXPECT_EQ(formula.solve(less, 1, /*at_boundary=*/true).at(0).value, 99);
  EXPECT_EQ(formula.solve(less, 0, /*at_boundary=*/true).at(0).value, 100);
}

TEST(Solver, VariesOnlyWhatNoGuardRestsOn) {
  Formula formula;
  formula.hold(formula.apply(Term::kAnd, formula.draw(0x30), number(0xF0)));
  std::set<uint64_t> values;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    for (const Change& change : Solver(formula.tape, 1, seed).vary(seed % 3)) {
      EXPECT_EQ(change.value & 0xF0, 0x30);
      values.insert(change.value);
    }
  }
  EXPECT_GT(values.size(), 10);
}

}  // namespace
}  // namespace optswarm::check
