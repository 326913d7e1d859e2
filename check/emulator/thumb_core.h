// What Thumb's instructions share: registers, flags, the shifter and the ways to memory.
#pragma once

#include <optional>

#include "check/emulator/micro_ops.h"

namespace optswarm::emulator::thumb {

inline constexpr int kSp = 13;
inline constexpr int kLr = 14;
inline constexpr int kPc = 15;
/// Each of these four flags is a register that holds 0 or 1.
inline constexpr int kN = 16;
inline constexpr int kZ = 17;
inline constexpr int kC = 18;
inline constexpr int kV = 19;
/// The four GE flags, each as a byte of ones.
inline constexpr int kGe = 20;
/// The FPU's N, Z, C and V, from bit 3 down.
inline constexpr int kFloatFlags = 21;
inline constexpr int kS0 = 32;

enum Shift : uint8_t { kLsl, kLsr, kAsr, kRor };

template <class M>
struct Core {
  using V = M::Value;

  /// The shifter's result, and its carry unless the old one stays.
  struct Shifted {
    V value;
    std::optional<V> carry{};
  };

  /// Where an instruction may name the program counter, it says so itself.
  V get(int number) {
    if (number == kPc) m.lack();
    return m.get(number);
  }
  void set(int number, const V& value) {
    if (number == kPc) m.lack();
    m.set(number, value);
  }
  [[nodiscard]] uint32_t aligned_pc() const { return (pc + 4) & ~3U; }
  V here() { return apply(Op::kAddress, m.constant(pc + 4)); }
  void call(const V& target, int size) {
    m.set(kLr, apply(Op::kLink, m.constant((pc + size) | 1)));
    m.call(target);
  }

  V tested(const V& result) {
    m.set(kN, apply(Op::kSign, result));
    m.set(kZ, equal(result, 0));
    return result;
  }
  V logical(const V& result, const Shifted& operand, bool flags) {
    if (flags && operand.carry) m.set(kC, *operand.carry);
    return flags ? tested(result) : result;
  }
  V add(const V& a, const V& b, bool flags) {
    const V sum = a + b;
    if (!flags) return sum;
    m.set(kC, apply(Op::kAddCarries, a, b));
    m.set(kV, apply(Op::kAddOverflows, a, b));
    return tested(sum);
  }
  V subtract(const V& a, const V& b, bool flags) {
    const V difference = a - b;
    if (!flags) return difference;
    m.set(kN, apply(Op::kSign, difference));
    m.set(kC, less(a, b) ^ 1);
    m.set(kV, apply(Op::kSubtractOverflows, a, b));
    m.set(kZ, equal(a, b));
    return difference;
  }
  V add_with_carry(const V& a, const V& b, bool flags) {
    const V sum = a + b + m.get(kC);
    if (!flags) return sum;
    m.set(kC, less(sum, a) | (m.get(kC) & equal(sum, a)));
    m.set(kV, apply(Op::kSign, (a ^ sum) & (b ^ sum)));
    return tested(sum);
  }

  static V rotated(const V& value, int count) {
    return count == 0 ? value : (value >> count) | (value << (32 - count));
  }
  /// `count` is as the encodings have it, where 0 may stand for 32 or for RRX.
  Shifted shift(const V& value, int kind, int count) {
    if (kind == kLsl)
      return count == 0 ? Shifted{value}
                        : Shifted{value << count, apply(Op::kBit, value, 32 - count)};
    if (kind == kRor && count == 0) return {(value >> 1) | (m.get(kC) << 31), value & 1};
    if (count == 0) count = 32;
    const V carry = apply(Op::kBit, value, count - 1);
    if (kind == kRor) return {rotated(value, count), carry};
    return {kind == kLsr ? value >> count : shift_signed(value, count), carry};
  }
  V shift_by_register(const V& value, int kind, const V& amount, bool flags) {
    const V count = amount & 0xff;
    const auto result = [&](const V& shifted, const V& carry) {
      return logical(shifted, {shifted, choose(equal(count, 0), m.get(kC), carry)}, flags);
    };
    if (kind == kLsl) return result(value << count, (value << (count - 1)) >> 31);
    if (kind == kLsr) return result(value >> count, (value >> (count - 1)) & 1);
    if (kind == kAsr) return result(shift_signed(value, count), shift_signed(value, count - 1) & 1);
    const V turned = (value >> (count & 31)) | ((value << 1) << (~count & 31));
    return result(turned, turned >> 31);
  }

  V condition(int code) {
    const auto holds = [&]() -> V {
      switch (code >> 1) {
        case 0:
          return m.get(kZ);
        case 1:
          return m.get(kC);
        case 2:
          return m.get(kN);
        case 3:
          return m.get(kV);
        case 4:
          return m.get(kC) & (m.get(kZ) ^ 1);
        case 5:
          return m.get(kN) ^ m.get(kV) ^ 1;
        default:
          return (m.get(kN) ^ m.get(kV) ^ 1) & (m.get(kZ) ^ 1);
      }
    };
    return holds() ^ (code & 1);
  }

  static V swap_in_halves(const V& value) {
    return ((value >> 8) & 0x00ff00ff) | ((value & 0x00ff00ff) << 8);
  }
  /// REV, REV16, RBIT and REVSH, in the order of their encodings.
  static V reversed(const V& value, int kind) {
    if (kind == 2) return apply(Op::kReverseBits, value);
    const V swapped = swap_in_halves(value);
    if (kind == 0) return rotated(swapped, 16);
    return kind == 1 ? swapped : extend(swapped, 16);
  }

  static V at(const V& base, int offset) { return offset == 0 ? base : base + offset; }
  V load(const V& address, int bytes, bool has_sign = false) {
    const V value = m.load(address, bytes);
    return has_sign ? extend(value, 8 * bytes) : value;
  }
  /// LDM and STM: upwards from the base, or downwards from just below it.
  void transfer_list(int base, uint32_t list, bool loads, bool downwards, bool writes_back) {
    const int bytes = 4 * std::popcount(list);
    if (list == 0) m.lack();
    int offset = downwards ? -bytes : 0;
    for (int number = 0; number <= kPc; ++number) {
      if (!bit(list, number)) continue;
      const V address = at(get(base), offset);
      offset += 4;
      if (!loads) {
        m.store(address, get(number), 4);
      } else if (number == kPc) {
        m.leave(m.load(address, 4));
      } else {
        set(number, m.load(address, 4));
      }
    }
    if (writes_back) set(base, get(base) + (downwards ? -bytes : bytes));
  }

  /// NOP, YIELD, WFE, WFI and SEV.
  void hint(uint32_t number) {
    if (number > 4) m.lack();
    if (number >= 2) m.system(SystemAction::kWait, number, m.constant(0));
  }

  M& m;
  uint32_t pc;
  bool in_it_block;
};

}  // namespace optswarm::emulator::thumb
