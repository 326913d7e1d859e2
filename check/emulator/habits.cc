#include "check/emulator/habits.h"

#include <algorithm>

namespace optswarm::emulator {
namespace {

/// Those of the narrowest type that has this number.
int bits_for(uint64_t number) {
  for (const int bits : {7, 8, 15, 16, 31}) {
    if (number <= low_bits(bits)) return bits;
  }
  return 64;
}

}  // namespace

void Habits::note(Op op, const Value& input, const Value& other, uint64_t whole, int width) {
  const size_t index = input.origin * kBytes + (-input.shift / 8) % kBytes;
  if (uses_.size() <= index) uses_.resize(index + 8 * kBytes);
  Use& use = uses_[index];
  const auto needs = [&](uint64_t number) {
    use.bits = std::max<int>(use.bits, bits_for(number));
    if (number > 1) use.kinds |= kAsNumber;
  };
  const bool is_constant = other.origin == 0;
  const bool compares = op == Op::kEqual || op == Op::kLess || op == Op::kLessSigned;
  const bool has_sign = op == Op::kLessSigned || op == Op::kSubtractOverflows;
  const bool shifts_right = op == Op::kShiftRight || op == Op::kShiftRightSigned;
  const bool is_word = (input.traits & kMayPoint) != 0;
  if (compares && is_constant) {
    // The input at which the two sides meet.
    const int64_t edge = signed_of(other.bits + (is_word ? whole - input.bits : 0), width);
    // Thumb's short sums test their result whether or not anything asks.
    const bool may_be_idle = op == Op::kEqual && (input.traits & kUntouched) == 0;
    if (!may_be_idle && (edge < -1 || (edge == -1 && op != Op::kLess) || (edge == 0 && has_sign)))
      use.kinds |= kSigned;
    needs(edge < 0 ? ~edge : edge - (op != Op::kEqual && edge > 2 ? 1 : 0));
  } else if (shifts_right && is_constant && other.bits + 1 == static_cast<uint64_t>(width)) {
    use.kinds |= kSigned;
  } else if (shifts_right && is_constant) {
    needs(uint64_t{1} << other.bits % 64);
  } else if (op == Op::kAnd && is_constant) {
    needs(other.bits & -other.bits);
    if (other.bits > 1 && other.bits < 0xff) use.kinds |= kAsNumber;
  } else if (op >= Op::kFloatAdd && op <= Op::kFloatCompare) {
    needs(~0ULL);
  }
  if ((input.traits & kUntouched) == 0 || input.bits <= 1) return;
  const bool takes_one_bit =
      op == Op::kShiftLeft
          ? other.bits + 1 == static_cast<uint64_t>(width)
          : other.bits == 1 && (op == Op::kAnd || op == Op::kXor || op == Op::kEqual);
  if (takes_one_bit && is_constant) {
    use.kinds |= kAsBit;
  } else if (op >= Op::kEqual && op <= Op::kSubtractOverflows) {
    use.kinds |= kTested;
  } else if (op != Op::kSubtract || !is_constant || other.bits > 1) {
    use.kinds |= kComputed;
  }
}

bool may_be_wrong_bool(const Habits& a, const Habits& b) {
  for (size_t i = 0; i < std::max(a.uses_.size(), b.uses_.size()); ++i) {
    const int first = a.at(i).kinds;
    const int second = b.at(i).kinds;
    const auto only_tests = [](int one, int other) {
      return one == Habits::kTested && (other & Habits::kComputed) != 0;
    };
    if (((first | second) & Habits::kAsNumber) == 0 &&
        (((first | second) & Habits::kAsBit) != 0 || only_tests(first, second) ||
         only_tests(second, first)))
      return true;
  }
  return false;
}

bool Habits::admits(Origin origin, int64_t value) const {
  const Use use = at(origin * kBytes);
  if (use.bits == 64 || (use.bits == 31 && value >= INT32_MIN && value <= INT32_MAX)) return true;
  if (value < 0 && (use.kinds & kSigned) == 0) return false;
  return static_cast<uint64_t>(value < 0 ? ~value : value) <= low_bits(use.bits);
}

}  // namespace optswarm::emulator
