#include "check/ir/solver.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

namespace optswarm::check {
namespace {

// First guesses. A goal that fails is set again.
constexpr int kStarts = 5;
constexpr int kRepairs = 5;
constexpr int kAllowance = 200;
constexpr int kBoundTries = 12;
constexpr uint64_t kLongestScan = 1024;
constexpr uint64_t kAll = ~uint64_t{0};

/// The bits of one input on which these bits of a term depend.
uint64_t bits_needed(const Term& term, unsigned input, uint64_t bits) {
  const bool alone = input < 2 && term.inputs[1 - input] == 0;
  switch (term.op) {
    case Term::kAnd:
      return alone ? bits & term.given[1 - input] : bits;
    case Term::kOr:
    case Term::kXor:
    case Term::kResize:
      return bits;
    case Term::kShl:
      return alone && input == 0 ? bits >> (term.given[1] & 63) : kAll;
    case Term::kLShr:
      return alone && input == 0 ? bits << (term.given[1] & 63) : kAll;
    case Term::kSplice:
      return input == 0 ? (bits >> term.detail & low_bits(term.given[2])) << term.from : bits;
    default:
      return kAll;
  }
}

}  // namespace

Solver::Solver(const Tape& tape, size_t guards, uint64_t seed)
    : tape_(tape), guards_(tape.guards.data(), guards), seed_(seed) {}

void Solver::start(size_t terms) {
  for (const Guard& guard : guards_) terms = std::max<size_t>(terms, guard.term + 1);
  now_.resize(terms);
  for (size_t i = 0; i < terms; ++i) now_[i] = tape_.terms[i].value;
  first_changed_ = terms;
  work += terms;
}

uint64_t Solver::input(const Term& term, unsigned number) const {
  return term.inputs[number] != 0 ? now_[term.inputs[number]] : term.given[number];
}

void Solver::propagate() {
  work += now_.size() - first_changed_;
  for (size_t i = std::exchange(first_changed_, now_.size()); i < now_.size(); ++i) {
    const Term& term = tape_.terms[i];
    if (term.op == Term::kDraw || term.op == Term::kOpaque) continue;
    const std::array inputs{input(term, 0), input(term, 1), input(term, 2)};
    const bool same =
        inputs[0] == term.given[0] && inputs[1] == term.given[1] && inputs[2] == term.given[2];
    now_[i] = same ? term.value : evaluate(tape_, term, inputs);
  }
}

const Guard* Solver::broken_guard() {
  work += guards_.size();
  const auto broken = std::ranges::find_if(
      guards_, [&](const Guard& guard) { return !guard.admits(now_[guard.term]); });
  return broken != guards_.end() ? &*broken : nullptr;
}

bool Solver::is_met(const Aim& aim) const {
  if (!aim.guard.admits(now_[aim.guard.term])) return false;
  const Term& term = tape_.terms[aim.guard.term];
  if (!aim.at_boundary || term.op != Term::kCompare) return true;
  const uint64_t distance = input(term, 0) - input(term, 1);
  const bool equal_does = ((term.detail & Term::kEqual) != 0) == (aim.guard.low != 0);
  return equal_does ? distance == 0 : distance == 1 || distance == kAll;
}

std::vector<Change> Solver::changes() const {
  std::vector<Change> found;
  for (size_t i = 1; i < now_.size(); ++i) {
    const Term& term = tape_.terms[i];
    if (term.op == Term::kDraw && now_[i] != term.value) found.push_back({term.given[0], now_[i]});
  }
  return found;
}

std::vector<Change> Solver::solve(const Aim& aim) {
  const Term& term = tape_.terms[aim.guard.term];
  for (int attempt = 0; attempt < kStarts; ++attempt) {
    start(aim.guard.term + 1);
    has_failed_ = attempt > 0;
    for (int repair = 0; repair <= kRepairs; ++repair) {
      allowance_ = kAllowance;
      bool moved = false;
      if (!is_met(aim)) {
        moved = aim.at_boundary && term.op == Term::kCompare
                    ? want_of_comparison(term, aim.guard.low != 0, /*at_boundary=*/true)
                    : approach(aim.guard);
      } else if (const Guard* broken = broken_guard()) {
        moved = approach(*broken);
      } else {
        return changes();
      }
      if (!moved) break;
      propagate();
    }
  }
  return {};
}

uint64_t Solver::wild(const Term& draw) {
  if (draw.kind == Term::kReal)
    return bits_from(static_cast<double>(static_cast<int>(roll() % 4001) - 2000) / 8, draw.width);
  const uint64_t noise = roll() ^ roll() << 32;
  const uint64_t small = noise & low_bits(3 + roll() % 13);
  const uint64_t edge = low_bits(draw.width - 1) + roll() % 2;
  const std::array options{noise, noise, small, small, ~small, edge};
  return options[roll() % options.size()] & low_bits(draw.width);
}

std::vector<Change> Solver::vary(unsigned variation) {
  start(tape_.terms.size());
  // The bits of each term on which a guard rests.
  std::vector<uint64_t> guarded(now_.size());
  for (const Guard& guard : guards_) guarded[guard.term] = kAll;
  std::vector<uint16_t> bound;
  for (size_t i = now_.size() - 1; i > 0; --i) {
    const Term& term = tape_.terms[i];
    guarded[i] &= low_bits(term.width);
    for (unsigned number = 0; guarded[i] != 0 && number < term.inputs.size(); ++number)
      guarded[term.inputs[number]] |= bits_needed(term, number, guarded[i]);
    if (term.op != Term::kDraw || term.kind == Term::kPointer) continue;
    if (guarded[i] != 0) bound.push_back(i);
    uint64_t flips = variation == 0 ? kAll : UINT8_MAX;
    if (variation > 1 || term.kind == Term::kReal)
      flips = roll() % 4 == 0 ? 0 : now_[i] ^ wild(term);
    now_[i] ^= flips & ~guarded[i] & low_bits(term.width);
  }
  for (size_t tries = std::min<size_t>(kBoundTries, 3 * bound.size()); tries > 0; --tries) {
    const uint16_t number = bound[roll() % bound.size()];
    const uint64_t before = now_[number];
    // Often only the low bits decide the way.
    const uint64_t kept = roll() % 2 == 0 ? 0 : low_bits(roll() % tape_.terms[number].width);
    now_[number] = (before & kept) | (wild(tape_.terms[number]) & ~kept);
    first_changed_ = std::min<size_t>(first_changed_, number);
    propagate();
    if (broken_guard() == nullptr) continue;
    now_[number] = before;
    first_changed_ = number;
  }
  return changes();
}

bool Solver::approach(const Guard& guard) {
  const uint64_t value = now_[guard.term];
  const uint64_t room = (guard.high - guard.low) / guard.alignment;
  uint64_t goal = value & ~(guard.alignment - 1);
  if (!guard.admits(goal)) {
    // Generated memory is wide, and its edges are no place for a pointer.
    const uint64_t start = room > UINT16_MAX ? (room / 2 + (roll() % 64 << 12)) & ~0xFFFULL : 0;
    goal = guard.low +
           (start + (start == 0 ? roll() % std::min<uint64_t>(room + 1, 8) : 0)) * guard.alignment;
  }
  return want(guard.term, goal, kAll);
}

unsigned Solver::side_of(const Term& term) {
  if (term.inputs[0] == 0 || term.inputs[1] == 0) return term.inputs[0] == 0 ? 1 : 0;
  // Fewer guards rest on the later one.
  return (term.inputs[1] > term.inputs[0]) == (roll() % 3 != 0) ? 1 : 0;
}

bool Solver::want(uint16_t number, uint64_t value, uint64_t mask) {
  if (number == 0 || --allowance_ < 0) return false;
  const Term& term = tape_.terms[number];
  mask &= low_bits(term.width);
  if (((now_[number] ^ value) & mask) == 0) return true;
  const uint64_t goal = (now_[number] & ~mask) | (value & mask);
  const uint16_t first = term.inputs[0];
  switch (term.op) {
    case Term::kDraw:
      now_[number] = goal;
      first_changed_ = std::min<size_t>(first_changed_, number);
      return true;
    case Term::kAnd:
    case Term::kOr:
    case Term::kXor:
    case Term::kSplice:
      return want_of_logic(term, value, mask);
    case Term::kShl:
    case Term::kLShr:
    case Term::kAShr:
      return want_of_shift(term, goal, mask);
    case Term::kResize:
      return want(first, value, mask);
    case Term::kSExt: {
      if (mask >> term.from == 0) return want(first, value, mask);
      const uint64_t sign = uint64_t{1} << (term.from - 1);
      const bool negative = (value & std::bit_floor(mask)) != 0;
      return want(first, negative ? value | sign : value & ~sign, mask | sign);
    }
    case Term::kSelect:
      return want_of_select(term, value, mask);
    case Term::kCompare:
      return want_of_comparison(term, goal != 0, /*at_boundary=*/false);
    case Term::kToReal: {
      const double real = real_from(goal, term.width);
      return want(first, std::abs(real) < 9e18 ? static_cast<int64_t>(real) : 0, kAll);
    }
    case Term::kToInteger:
      return want(first, bits_from(static_cast<double>(extended(goal, term.width)), term.from),
                  kAll);
    case Term::kLookup:
      return want_of_table(term, value, mask);
    case Term::kOpaque: {
      const std::array guesses{goal, goal, -goal, roll() % 3, wild(tape_.terms[first])};
      now_[number] = goal;
      return want(first, guesses[roll() % guesses.size()], kAll);
    }
    default:
      return want_of_arithmetic(term, goal, low_bits(std::bit_width(mask)));
  }
}

bool Solver::want_of_arithmetic(const Term& term, uint64_t goal, uint64_t mask) {
  const unsigned side = side_of(term);
  const uint16_t moved = term.inputs[side];
  const uint64_t other = input(term, 1 - side);
  const int64_t factor = extended(other, term.width);
  switch (term.op) {
    case Term::kAdd:
      return want(moved, goal - other, mask);
    case Term::kSub:
      return want(moved, side == 0 ? goal + other : other - goal, mask);
    case Term::kMul:
      if (factor == 0) return want(term.inputs[1 - side], 1, kAll);
      return want(moved, factor == -1 ? -goal : extended(goal, term.width) / factor, kAll);
    case Term::kUDiv:
    case Term::kSDiv:
      if (side == 0)
        return want(moved, extended(goal, term.width) * static_cast<uint64_t>(factor), kAll);
      return want(moved, goal != 0 ? other / goal : other + 1, kAll);
    default:
      return want(moved, side == 0 ? goal : (other > 2 * goal ? other - goal : other + 1), kAll);
  }
}

bool Solver::want_of_logic(const Term& term, uint64_t value, uint64_t mask) {
  const auto of_input = [&](unsigned number, uint64_t bits, uint64_t among) {
    return ((input(term, number) ^ bits) & among) == 0 || want(term.inputs[number], bits, among);
  };
  if (term.op == Term::kSplice) {
    const uint64_t field = low_bits(term.given[2]) << term.detail;
    return of_input(0, value >> term.detail << term.from,
                    (mask & field) >> term.detail << term.from) &&
           of_input(1, value, mask & ~field);
  }
  const unsigned side = side_of(term);
  const uint64_t other = input(term, 1 - side);
  if (term.op == Term::kXor) return want(term.inputs[side], value ^ other, mask);
  // For some bits both inputs have to be right. For the rest one will do, if it can change there.
  const uint64_t both = mask & (term.op == Term::kAnd ? value : ~value);
  const uint64_t one = mask & ~both & (other ^ value) & (input(term, side) ^ value);
  const uint64_t here = one & tape_.terms[term.inputs[side]].loose;
  return of_input(side, value, both | here) && of_input(1 - side, value, both | (one & ~here));
}

bool Solver::want_of_shift(const Term& term, uint64_t goal, uint64_t mask) {
  if (side_of(term) == 1) {
    for (uint64_t shift = 0; shift < term.width; ++shift) {
      if (((evaluate(tape_, term, {input(term, 0), shift}) ^ goal) & mask) == 0)
        return want(term.inputs[1], shift, kAll);
    }
    if (term.inputs[0] == 0) return want(term.inputs[1], roll() % term.width, kAll);
  }
  const unsigned shift = input(term, 1) & 63;
  if (term.op == Term::kShl) return want(term.inputs[0], goal >> shift, mask >> shift);
  return want(term.inputs[0], goal << shift, mask << shift);
}

bool Solver::want_of_select(const Term& term, uint64_t value, uint64_t mask) {
  const unsigned taken = input(term, 0) != 0 ? 1 : 2;
  const bool other_fits = ((input(term, 3 - taken) ^ value) & mask) == 0;
  const bool turns = term.inputs[0] != 0 && (other_fits || term.inputs[3 - taken] != 0) &&
                     (term.inputs[taken] == 0 || roll() % 2 == 0);
  if (!turns && term.inputs[taken] != 0) return want(term.inputs[taken], value, mask);
  // Where a range is asked for, the other value may do as it is.
  return want(term.inputs[0], taken == 1 ? 0 : 1, 1) &&
         (other_fits || !turns || roll() % 2 == 0 || want(term.inputs[3 - taken], value, mask));
}

bool Solver::want_of_table(const Term& term, uint64_t value, uint64_t mask) {
  const Table& table = tape_.tables[term.given[1]];
  const uint64_t loose = tape_.terms[term.inputs[0]].loose;
  const uint64_t stride = std::max<uint64_t>(loose & -loose, (term.width + 7) / 8);
  const uint64_t count = std::max<uint64_t>(table.bytes.size() / stride, 1);
  const uint64_t first = table.base + (term.given[0] - table.base) % stride;
  const uint64_t start = roll() % count;
  for (uint64_t i = 0; i < std::min(count, kLongestScan); ++i, ++work) {
    const uint64_t address = first + (start + i) % count * stride;
    if (((evaluate(tape_, term, {address, term.given[1]}) ^ value) & mask) == 0)
      return want(term.inputs[0], address, kAll);
  }
  // Another entry may still be on the right side of a comparison.
  return want(term.inputs[0], first + start * stride, kAll);
}

bool Solver::want_of_comparison(const Term& term, bool outcome, bool at_boundary) {
  const unsigned side = side_of(term);
  const uint64_t own = input(term, side);
  const uint64_t other = input(term, 1 - side);
  const uint64_t loose = tape_.terms[term.inputs[side]].loose;
  std::array<uint64_t, 10> options{};
  if (term.kind == Term::kReal) {
    const double real = real_from(other, term.from);
    const auto bits = [&](double number) { return bits_from(number, term.from); };
    options = {other,           bits(real + 1),
               bits(real - 1),  bits(real + .5),
               bits(real - .5), bits(2 * real),
               bits(real / 2),  bits(1),
               bits(-1),        bits(std::numeric_limits<double>::quiet_NaN())};
  } else {
    // Pointers stay aligned, and get room between them.
    const uint64_t step = term.kind == Term::kPointer && !at_boundary
                              ? uint64_t{16} << (2 * (roll() % 4))
                              : loose & -loose;
    const uint64_t far = step * (2 + roll() % 8);
    const uint64_t turned = own ^ uint64_t{1} << roll() % term.from;
    options = {other,
               other + step,
               other - step,
               other + far,
               other - far,
               turned,
               0,
               kAll,
               low_bits(term.from - 1),
               uint64_t{1} << (term.from - 1)};
    if (term.kind == Term::kPointer && other == 0) options[1] = options[3] = options[5] = 1;
  }
  const bool apart = term.kind == Term::kPointer && other != 0;
  size_t start = at_boundary ? 0 : (roll() % 3 == 0 ? roll() % 6 : (apart ? 1 : 0));
  // Two sides that move together part only where one wraps round.
  if (has_failed_ && !at_boundary && !apart && term.inputs[1 - side] != 0 && roll() % 2 == 0)
    start = 6 + roll() % 4;
  for (size_t i = 0; i < options.size(); ++i) {
    const uint64_t option = (options[(start + i) % options.size()] & loose) | (own & ~loose);
    const std::array<uint64_t, 3> inputs{side == 0 ? option : other, side == 0 ? other : option};
    if (option != own && (evaluate(tape_, term, inputs) != 0) == outcome)
      return want(term.inputs[side], option, kAll);
  }
  return term.inputs[1 - side] != 0 && want(term.inputs[1 - side], 1 + roll() % 8, kAll);
}

}  // namespace optswarm::check
