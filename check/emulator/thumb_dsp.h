// Thumb's four-byte instructions on registers alone: multiplication, extension, saturation, and
// arithmetic on the bytes or halves of a word.
#pragma once

#include <utility>

#include "check/emulator/thumb_core.h"

namespace optswarm::emulator::thumb {

template <class V>
V clamped(const V& value, int bits, bool has_sign) {
  const auto most = static_cast<int64_t>(low_bits(has_sign ? bits - 1 : bits));
  const int64_t least = has_sign ? -most - 1 : 0;
  return choose(less_signed(most, value), most, choose(less_signed(value, least), least, value));
}

template <class V>
V half(const V& value, bool upper) {
  return upper ? shift_signed(value, 16) : extend(value, 16);
}

/// SSAT, USAT, and their forms for two halves.
template <class M>
void saturate(Core<M>& core, uint32_t code, int count) {
  const bool has_sign = !bit(code, 23);
  const int bits = field(code, 4, 0) + (has_sign ? 1 : 0);
  const int d = field(code, 11, 8);
  const auto value = core.get(field(code, 19, 16));
  if (!bit(code, 21)) return core.set(d, clamped(value << count, bits, has_sign));
  if (count != 0) return core.set(d, clamped(shift_signed(value, count), bits, has_sign));
  if (bit(code, 4)) core.m.lack();
  core.set(d, (clamped(half(value, false), bits, has_sign) & 0xffff) |
                  (clamped(half(value, true), bits, has_sign) << 16));
}

template <class V>
V saturating(const V& a, const V& b, bool subtracts) {
  return choose(apply(subtracts ? Op::kSubtractOverflows : Op::kAddOverflows, a, b),
                shift_signed(a, 31) ^ 0x7fffffff, subtracts ? a - b : a + b);
}

/// SADD8, UQSUB16, SHASX and all their kin.
template <class M>
void in_parallel(Core<M>& core, uint32_t code) {
  using V = M::Value;
  const int kind = field(code, 21, 20);
  const int manner = field(code, 5, 4);
  if (kind == 3 || manner == 3) return core.m.lack();
  const bool has_sign = !bit(code, 6);
  const int bits = kind == 0 ? 8 : 16;
  const auto lane = [&](int number, int place) {
    const V moved = core.get(number) >> place;
    return has_sign ? extend(moved, bits) : moved & low_bits(bits);
  };
  V result = core.m.constant(0);
  V flags = result;
  for (int place = 0; place < 32; place += bits) {
    const bool subtracts = bit(code, 22) != (kind == 2 && place == 0);
    const V a = lane(field(code, 19, 16), place);
    const V b = lane(field(code, 3, 0), kind == 2 ? 16 - place : place);
    V one = subtracts ? a - b : a + b;
    const V passes = has_sign || subtracts ? ~shift_signed(one, 31) : 0 - (one >> bits);
    flags = flags | (passes & (low_bits(bits) << place));
    if (manner == 1) one = clamped(one, bits, has_sign);
    if (manner == 2) one = one >> 1;
    result = result | ((one & low_bits(bits)) << place);
  }
  core.set(field(code, 11, 8), result);
  if (manner == 0) core.m.set(kGe, flags);
}

template <class M>
void extend_and_add(Core<M>& core, uint32_t code) {
  using V = M::Value;
  const int n = field(code, 19, 16);
  const int kind = field(code, 22, 21);
  if (kind == 3 || bit(code, 6)) return core.m.lack();
  const V value = core.rotated(core.get(field(code, 3, 0)), 8 * field(code, 5, 4));
  const auto part = [&](int place, int bits) {
    const V wide = bit(code, 20) ? (value >> place) & low_bits(bits) : extend(value >> place, bits);
    return n == kPc ? wide : (core.get(n) >> place) + wide;
  };
  core.set(field(code, 11, 8),
           kind == 1 ? (part(0, 8) & 0xffff) | (part(16, 8) << 16) : part(0, kind == 0 ? 16 : 8));
}

template <class M>
void on_registers(Core<M>& core, uint32_t code) {
  using V = M::Value;
  if (field(code, 15, 12) != 15) return core.m.lack();
  if (!bit(code, 23) && bit(code, 7)) return extend_and_add(core, code);
  if (bit(code, 23) && !bit(code, 7)) return in_parallel(core, code);
  const int d = field(code, 11, 8);
  const V a = core.get(field(code, 19, 16));
  const V b = core.get(field(code, 3, 0));
  if (!bit(code, 23)) {
    if (field(code, 6, 4) != 0) return core.m.lack();
    return core.set(d, core.shift_by_register(a, field(code, 22, 21), b, bit(code, 20)));
  }
  const int group = field(code, 22, 20);
  const int kind = field(code, 6, 4);
  const bool is_unary = field(code, 19, 16) == field(code, 3, 0);
  if (group == 0 && kind < 4)
    return core.set(d, saturating(b, bit(kind, 0) ? saturating(a, a, false) : a, bit(kind, 1)));
  if (group == 1 && kind < 4 && is_unary) return core.set(d, core.reversed(b, kind));
  if (group == 2 && kind == 0) return core.set(d, (a & core.m.get(kGe)) | (b & ~core.m.get(kGe)));
  if (group == 3 && kind == 0 && is_unary) return core.set(d, apply(Op::kLeadingZeros, b));
  core.m.lack();
}

/// The products of the lower halves and of the upper ones, or crosswise.
template <class V>
std::pair<V, V> both_products(const V& a, const V& b, bool crosswise) {
  return {half(a, false) * half(b, crosswise), half(a, true) * half(b, !crosswise)};
}

template <class M>
void multiply(Core<M>& core, uint32_t code) {
  using V = M::Value;
  const int group = field(code, 22, 20);
  const int kind = field(code, 7, 4);
  const int d = field(code, 11, 8);
  const bool adds = field(code, 15, 12) != kPc;
  const V a = core.get(field(code, 19, 16));
  const V b = core.get(field(code, 3, 0));
  const auto addend = [&] { return core.get(field(code, 15, 12)); };
  const auto accumulate = [&](const V& product) {
    core.set(d, adds ? addend() + product : product);
  };
  if (kind > (group == 1 ? 3 : (group == 7 ? 0 : 1))) return core.m.lack();
  switch (group) {
    case 0:
      return kind == 0 ? accumulate(a * b) : core.set(d, addend() - a * b);
    case 1:
      return accumulate(half(a, bit(kind, 1)) * half(b, bit(kind, 0)));
    case 2:
    case 4: {
      const auto [lower, upper] = both_products(a, b, kind == 1);
      return accumulate(group == 2 ? lower + upper : lower - upper);
    }
    case 3:
      return accumulate(apply(Op::kMultiplyHighSigned, a, half(b, kind == 1) << 16));
    case 5: {
      const V high = apply(Op::kMultiplyHighSigned, a, b);
      return accumulate(kind == 1 ? high + ((a * b) >> 31) : high);
    }
    case 6:
      return core.set(d, addend() - apply(Op::kMultiplyHighSigned, a, b) -
                             less(kind == 1 ? 0x80000000 : 0, a * b));
    default: {
      V sum = core.m.constant(0);
      for (int place = 0; place < 32; place += 8) {
        const V difference = ((a >> place) & 0xff) - ((b >> place) & 0xff);
        sum = sum + choose(apply(Op::kSign, difference), 0 - difference, difference);
      }
      return accumulate(sum);
    }
  }
}

template <class M>
void multiply_long(Core<M>& core, uint32_t code) {
  using V = M::Value;
  const int group = field(code, 22, 20);
  const int kind = field(code, 7, 4);
  const int lower = field(code, 15, 12);
  const int upper = field(code, 11, 8);
  const V a = core.get(field(code, 19, 16));
  const V b = core.get(field(code, 3, 0));
  if ((group == 1 || group == 3) && kind == 15 && lower == kPc)
    return core.set(upper, apply(group == 1 ? Op::kDivideSigned : Op::kDivide, a, b));
  if (lower == upper) return core.m.lack();
  V low = a * b;
  V high = apply(bit(group, 1) ? Op::kMultiplyHigh : Op::kMultiplyHighSigned, a, b);
  const auto add = [&](const V& more_low, const V& more_high) {
    low = low + more_low;
    high = high + more_high + less(low, more_low);
  };
  const auto add_signed = [&](const V& word) { add(word, shift_signed(word, 31)); };
  if (kind == 0 && group % 2 == 0) {
    if (group >= 4) add(core.get(lower), core.get(upper));
  } else if (group == 6 && kind == 6) {
    add(core.get(lower), 0);
    add(core.get(upper), 0);
  } else if (group == 4 && kind >= 8 && kind < 12) {
    low = core.get(lower);
    high = core.get(upper);
    add_signed(half(a, bit(kind, 1)) * half(b, bit(kind, 0)));
  } else if ((group == 4 || group == 5) && (kind == 12 || kind == 13)) {
    low = core.get(lower);
    high = core.get(upper);
    const auto [first, second] = both_products(a, b, kind == 13);
    add_signed(first);
    add_signed(group == 4 ? second : 0 - second);
  } else {
    core.m.lack();
  }
  core.set(lower, low);
  core.set(upper, high);
}

}  // namespace optswarm::emulator::thumb
