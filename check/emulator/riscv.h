// What RISC-V's four-byte instructions do: RV32 and RV64 with I, M, A, Zicsr, Zicond, Zba, Zbb and
// Zbs. translator.h says what the machine `M` has to offer.
#pragma once

#include <optional>

#include "check/emulator/micro_ops.h"

namespace optswarm::emulator::riscv {

inline constexpr int kRa = 1;
inline constexpr int kSp = 2;
inline constexpr int kGp = 3;
inline constexpr int kTp = 4;
inline constexpr int kT0 = 5;
inline constexpr int kA0 = 10;

template <class M>
struct Hart {
  using V = M::Value;

  V get(int number) { return number == 0 ? m.constant(0) : m.get(number); }
  void set(int number, const V& value) {
    if (number != 0) m.set(number, value);
  }
  V at(int base, int64_t offset) { return offset == 0 ? get(base) : get(base) + offset; }
  void need_64_bits() {
    if (width != 64) m.lack();
  }
  V load(const V& address, int bytes, bool has_sign) {
    if (bytes == 8 || (bytes == 4 && !has_sign)) need_64_bits();
    const V value = m.load(address, bytes);
    return has_sign && 8 * bytes < width ? extend(value, 8 * bytes) : value;
  }
  void store(const V& address, const V& value, int bytes) {
    if (bytes == 8) need_64_bits();
    m.store(address, value, bytes);
  }
  void jump_and_link(int link, const V& target) {
    set(link, apply(Op::kLink, m.constant(next)));
    link == 0 ? m.jump(target) : m.call(target);
  }
  void jump_through(int link, int base, int64_t offset) {
    // t0 is the second link register, which shared prologues and stubs return through.
    if (link == 0 && offset == 0 && (base == kRa || base == kT0)) return m.leave(get(base));
    jump_and_link(link, at(base, offset));
  }

  M& m;
  uint64_t pc;
  uint64_t next;
  int width;
};

/// The operands are already extended as the operation needs.
template <class V>
V multiply_or_divide(int kind, const V& a, const V& b) {
  const V quotient = apply(bit(kind, 0) ? Op::kDivide : Op::kDivideSigned, a, b);
  switch (kind) {
    case 0:
      return a * b;
    case 1:
      return apply(Op::kMultiplyHighSigned, a, b);
    case 2:
      return apply(Op::kMultiplyHigh, a, b) - choose(apply(Op::kSign, a), b, 0);
    case 3:
      return apply(Op::kMultiplyHigh, a, b);
    case 4:
    case 5:
      return choose(equal(b, 0), -1, quotient);
    default:
      return a - quotient * b;
  }
}

/// `value` has only `bits` bits, and `count` is below that.
template <class V>
V rotated_right(const V& value, const V& count, int bits) {
  return (value >> count) | ((value << 1) << (count ^ (bits - 1)));
}

/// The operations that have a form with a register and one with a count in the instruction.
template <class M, class V>
std::optional<V> shifted(Hart<M>& hart, int group, int kind, const V& a, const V& count, int bits) {
  const bool whole = bits == hart.width;
  const V low = whole ? a : a & low_bits(bits);
  const V one = hart.m.constant(1);
  if (group == 0x00) return kind == 1 ? a << count : low >> count;
  if (group == 0x20 && kind == 5) return shift_signed(whole ? a : extend(a, bits), count);
  if (group == 0x30) return rotated_right(low, kind == 5 ? count : (0 - count) & (bits - 1), bits);
  if (!whole) return std::nullopt;
  if (group == 0x24) return kind == 1 ? a & ~(one << count) : (a >> count) & 1;
  if (group == 0x14 && kind == 1) return a | (one << count);
  if (group == 0x34 && kind == 1) return a ^ (one << count);
  return std::nullopt;
}

template <class V>
V basic(int kind, const V& a, const V& b) {
  constexpr Op kOps[] = {Op::kAdd, Op::kAdd, Op::kLessSigned, Op::kLess,
                         Op::kXor, Op::kAdd, Op::kOr,         Op::kAnd};
  return apply(kOps[kind], a, b);
}

/// The operations of Zbb on one register, by the twelve bits where a constant would be.
template <class M, class V>
std::optional<V> unary(Hart<M>& hart, uint32_t name, int kind, const V& a, int bits) {
  const int spare = hart.width - bits;
  const V low = spare == 0 ? a : a & low_bits(bits);
  if (kind == 1 && name == 0x600) return apply(Op::kLeadingZeros, low) - spare;
  if (kind == 1 && name == 0x601) return apply(Op::kCountOnes, ~a & (a - 1) & low_bits(bits));
  if (kind == 1 && name == 0x602) return apply(Op::kCountOnes, low);
  if (spare != 0) return std::nullopt;
  if (kind == 1 && (name == 0x604 || name == 0x605)) return extend(a, name == 0x604 ? 8 : 16);
  const bool reverses = name == (bits == 32 ? 0x698 : 0x6b8);
  if (kind != 5 || (!reverses && name != 0x287)) return std::nullopt;
  V result = hart.m.constant(0);
  for (int place = 0; place < bits; place += 8) {
    const V byte = (a >> place) & 0xff;
    result = result | (reverses ? byte << (bits - 8 - place) : (less(0, byte) * 0xff) << place);
  }
  return result;
}

/// `bits` is 32 for the forms that end in W.
template <class M, class V = M::Value>
std::optional<V> with_constant(Hart<M>& hart, uint32_t code, int bits) {
  const int kind = field(code, 14, 12);
  const V a = hart.get(field(code, 19, 15));
  if (kind != 1 && kind != 5) {
    if (bits != hart.width && kind != 0) return std::nullopt;
    return basic(kind, a, hart.m.constant(signed_of(code >> 20, 12)));
  }
  if (auto result = unary(hart, code >> 20, kind, a, bits)) return result;
  const int group = field(code, 31, 26) << 1;
  const int count = field(code, 25, 20);
  if (count >= bits || (group == 0x30 && kind == 1)) return std::nullopt;
  return shifted(hart, group, kind, a, hart.m.constant(count), bits);
}

template <class M, class V = M::Value>
std::optional<V> with_register(Hart<M>& hart, uint32_t code, int bits) {
  const int group = field(code, 31, 25);
  const int kind = field(code, 14, 12);
  const bool whole = bits == hart.width;
  const V a = hart.get(field(code, 19, 15));
  const V b = hart.get(field(code, 24, 20));
  if (group == 0x01) {
    if (whole || kind == 0) return multiply_or_divide(kind, a, b);
    if (kind < 4) return std::nullopt;
    const auto cut = [&](const V& one) {
      return bit(kind, 0) ? one & 0xffffffff : extend(one, 32);
    };
    return multiply_or_divide(kind, cut(a), cut(b));
  }
  if (group == 0x04 && kind == 4 && field(code, 24, 20) == 0 && bits == 32) return a & 0xffff;
  if (group == 0x05 && kind >= 4 && whole) {
    const V is_less = bit(kind, 0) ? less(a, b) : less_signed(a, b);
    return kind < 6 ? choose(is_less, a, b) : choose(is_less, b, a);
  }
  if (group == 0x07 && (kind == 5 || kind == 7) && whole)
    return kind == 5 ? choose(equal(b, 0), 0, a) : choose(equal(b, 0), a, 0);
  if (kind == 1 || kind == 5) return shifted(hart, group, kind, a, b & (bits - 1), bits);
  if (group == 0x20 && kind == 0) return a - b;
  if (!whole && kind != 0) return std::nullopt;
  if (group == 0x00) return basic(kind, a, b);
  if (group == 0x20 && kind >= 4) return basic(kind, a, ~b);
  if (group == 0x10 && kind % 2 == 0 && kind != 0) return b + (a << (kind / 2));
  return std::nullopt;
}

/// The forms of Zba that end in UW, whose results keep all 64 bits.
template <class M, class V = M::Value>
std::optional<V> on_unsigned_word(Hart<M>& hart, uint32_t code) {
  const int group = field(code, 31, 25);
  const int kind = field(code, 14, 12);
  const V word = hart.get(field(code, 19, 15)) & 0xffffffff;
  if (!bit(code, 5)) {
    if (group >> 1 == 2 && kind == 1) return word << field(code, 25, 20);
  } else if (kind % 2 == 0 && group == (kind == 0 ? 0x04 : 0x10)) {
    return hart.get(field(code, 24, 20)) + (word << (kind / 2));
  }
  return std::nullopt;
}

template <class M>
void arithmetic(Hart<M>& hart, uint32_t code) {
  const int d = field(code, 11, 7);
  const bool on_words = bit(code, 3);
  if (on_words) {
    if (hart.width != 64) return hart.m.lack();
    if (const auto result = on_unsigned_word(hart, code)) return hart.set(d, *result);
  }
  const int bits = on_words ? 32 : hart.width;
  const auto result =
      bit(code, 5) ? with_register(hart, code, bits) : with_constant(hart, code, bits);
  if (!result) return hart.m.lack();
  hart.set(d, on_words ? extend(*result, 32) : *result);
}

/// There is one thread, so a conditional store succeeds.
template <class M>
void atomic(Hart<M>& hart, uint32_t code) {
  using V = M::Value;
  const int kind = field(code, 31, 27);
  const int d = field(code, 11, 7);
  if (field(code, 14, 13) != 1 || (kind > 3 && kind % 4 != 0)) return hart.m.lack();
  const int bytes = bit(code, 12) ? 8 : 4;
  const V address = hart.get(field(code, 19, 15));
  V b = hart.get(field(code, 24, 20));
  if (kind == 3) {
    hart.store(address, b, bytes);
    return hart.set(d, hart.m.constant(0));
  }
  const V old = hart.load(address, bytes, true);
  hart.set(d, old);
  if (kind == 2) return field(code, 24, 20) == 0 ? void() : hart.m.lack();
  if (8 * bytes < hart.width) b = extend(b, 32);
  if (kind == 1) return hart.store(address, b, bytes);
  constexpr Op kOps[] = {Op::kAdd, Op::kXor, Op::kOr, Op::kAnd};
  if (kind < 16) return hart.store(address, apply(kOps[kind / 4], old, b), bytes);
  const V is_less = kind >= 24 ? less(old, b) : less_signed(old, b);
  hart.store(address, bit(kind, 2) ? choose(is_less, b, old) : choose(is_less, old, b), bytes);
}

template <class M>
void on_system(Hart<M>& hart, uint32_t code) {
  M& m = hart.m;
  if (code == 0xc0001073) return m.trap();  // UNIMP
  if (code == 0x00100073)
    return hart.set(kA0, m.system(SystemAction::kBreakpoint, 0, hart.get(kA0)));
  if (code == 0x10500073) return void(m.system(SystemAction::kWait, 3, m.constant(0)));
  const int kind = field(code, 13, 12);
  const int source = field(code, 19, 15);
  if (kind == 0) return m.lack();
  constexpr SystemAction kActions[] = {SystemAction::kRead, SystemAction::kWrite,
                                       SystemAction::kSetBits, SystemAction::kClearBits};
  hart.set(field(code, 11, 7), m.system(kActions[kind != 1 && source == 0 ? 0 : kind], code >> 20,
                                        bit(code, 14) ? m.constant(source) : hart.get(source)));
}

template <class M>
void execute(Hart<M>& hart, uint32_t code) {
  M& m = hart.m;
  const int d = field(code, 11, 7);
  const int kind = field(code, 14, 12);
  const int first = field(code, 19, 15);
  const int second = field(code, 24, 20);
  const int64_t upper = signed_of(code & 0xfffff000, 32);
  const int64_t constant = signed_of(code >> 20, 12);
  switch (field(code, 6, 0)) {
    case 0x03:
      if (kind == 7) return m.lack();
      return hart.set(d, hart.load(hart.at(first, constant), 1 << (kind % 4), kind < 4));
    case 0x0f:
      if (kind > 1) return m.lack();
      return void(m.system(SystemAction::kBarrier, kind << 12 | code >> 20, m.constant(0)));
    case 0x13:
    case 0x1b:
    case 0x33:
    case 0x3b:
      return arithmetic(hart, code);
    case 0x17:
      return hart.set(d, apply(Op::kUpperAddress, m.constant(hart.pc + upper), 1));
    case 0x23:
      if (kind > 3) return m.lack();
      return hart.store(hart.at(first, (constant & ~31) | d), hart.get(second), 1 << kind);
    case 0x2f:
      return atomic(hart, code);
    case 0x37:
      return hart.set(d, apply(Op::kUpperAddress, m.constant(upper)));
    case 0x63: {
      if (kind / 2 == 1) return m.lack();
      const uint32_t offset = field(code, 31, 31) << 12 | field(code, 7, 7) << 11 |
                              field(code, 30, 25) << 5 | field(code, 11, 8) << 1;
      const Op test = kind < 2 ? Op::kEqual : (kind < 6 ? Op::kLessSigned : Op::kLess);
      return m.branch(apply(test, hart.get(first), hart.get(second)) ^ (kind & 1),
                      hart.pc + signed_of(offset, 13));
    }
    case 0x67:
      return kind == 0 ? hart.jump_through(d, first, constant) : m.lack();
    case 0x6f: {
      const uint32_t offset = field(code, 31, 31) << 20 | field(code, 19, 12) << 12 |
                              field(code, 20, 20) << 11 | field(code, 30, 21) << 1;
      return hart.jump_and_link(d, m.constant(hart.pc + signed_of(offset, 21)));
    }
    case 0x73:
      return on_system(hart, code);
    default:
      return m.lack();
  }
}

}  // namespace optswarm::emulator::riscv
