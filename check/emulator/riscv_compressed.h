// RISC-V's two-byte instructions: C without floating point, Zcb and Zcmp.
#pragma once

#include "check/emulator/riscv.h"

namespace optswarm::emulator::riscv {

/// One of x8 to x15, which three bits name.
constexpr int common(uint32_t code, int low) { return 8 + field(code, low + 2, low); }
constexpr int64_t six_bits(uint32_t code) {
  return signed_of(field(code, 12, 12) << 5 | field(code, 6, 2), 6);
}
/// The register s0 to s11.
constexpr int saved(int number) { return number < 2 ? 8 + number : 16 + number; }

template <class M>
void in_first_quadrant(Hart<M>& hart, uint32_t code) {
  const int data = common(code, 2);
  const auto access = [&](uint32_t offset, int bytes, bool stores, bool has_sign) {
    const auto address = hart.at(common(code, 7), offset);
    stores ? hart.store(address, hart.get(data), bytes)
           : hart.set(data, hart.load(address, bytes, has_sign));
  };
  const uint32_t middle = field(code, 12, 10) << 3;
  switch (field(code, 15, 13)) {
    case 0: {
      const uint32_t offset = field(code, 10, 7) << 6 | field(code, 12, 11) << 4 |
                              field(code, 5, 5) << 3 | field(code, 6, 6) << 2;
      if (offset == 0) return code == 0 ? hart.m.trap() : hart.m.lack();
      return hart.set(data, hart.get(kSp) + offset);
    }
    case 2:
    case 6:
      return access(middle | field(code, 6, 6) << 2 | field(code, 5, 5) << 6, 4, bit(code, 15),
                    true);
    case 3:
    case 7:
      return access(middle | field(code, 6, 5) << 6, 8, bit(code, 15), true);
    case 4:
      if (bit(code, 12) || (field(code, 11, 10) == 3 && bit(code, 6))) return hart.m.lack();
      if (bit(code, 10)) return access(field(code, 5, 5) << 1, 2, bit(code, 11), bit(code, 6));
      return access(field(code, 5, 5) << 1 | field(code, 6, 6), 1, bit(code, 11), false);
    default:
      return hart.m.lack();
  }
}

template <class M>
void on_common_registers(Hart<M>& hart, uint32_t code) {
  const int d = common(code, 7);
  const auto a = hart.get(d);
  const auto b = hart.get(common(code, 2));
  const int group = field(code, 11, 10);
  const int kind = field(code, 6, 5);
  if (group < 2) {
    if (bit(code, 12)) hart.need_64_bits();
    const int64_t count = six_bits(code) & 63;
    return hart.set(d, group == 0 ? a >> count : shift_signed(a, count));
  }
  if (group == 2) return hart.set(d, a & six_bits(code));
  constexpr Op kOps[] = {Op::kSubtract, Op::kXor, Op::kOr, Op::kAnd};
  if (!bit(code, 12)) return hart.set(d, apply(kOps[kind], a, b));
  if (kind < 2) {
    hart.need_64_bits();
    return hart.set(d, extend(kind == 0 ? a - b : a + b, 32));
  }
  if (kind == 2) return hart.set(d, a * b);
  const int unary_kind = field(code, 4, 2);
  if (unary_kind > 5) return hart.m.lack();
  if (unary_kind == 5) return hart.set(d, ~a);
  if (unary_kind == 4) hart.need_64_bits();
  const int bits = 8 << (unary_kind / 2);
  hart.set(d, bit(unary_kind, 0) ? extend(a, bits) : a & low_bits(bits));
}

template <class M>
void in_second_quadrant(Hart<M>& hart, uint32_t code) {
  M& m = hart.m;
  const int d = field(code, 11, 7);
  const int kind = field(code, 15, 13);
  if (kind == 0) return hart.set(d, hart.get(d) + six_bits(code));
  if (kind == 1 && hart.width == 64)
    return d == 0 ? m.lack() : hart.set(d, extend(hart.get(d) + six_bits(code), 32));
  if (kind == 2) return hart.set(d, m.constant(six_bits(code)));
  if (kind == 3) {
    if (six_bits(code) == 0) return m.lack();
    if (d != kSp) return hart.set(d, apply(Op::kUpperAddress, m.constant(six_bits(code) * 4096)));
    const uint32_t offset = field(code, 12, 12) << 9 | field(code, 4, 3) << 7 |
                            field(code, 5, 5) << 6 | field(code, 2, 2) << 5 |
                            field(code, 6, 6) << 4;
    return hart.set(kSp, hart.get(kSp) + signed_of(offset, 10));
  }
  if (kind == 4) return on_common_registers(hart, code);
  if (kind >= 6) {
    const uint32_t offset = field(code, 12, 12) << 8 | field(code, 6, 5) << 6 |
                            field(code, 2, 2) << 5 | field(code, 11, 10) << 3 |
                            field(code, 4, 3) << 1;
    return m.branch(equal(hart.get(common(code, 7)), 0) ^ (kind & 1),
                    hart.pc + signed_of(offset, 9));
  }
  const uint32_t offset = field(code, 12, 12) << 11 | field(code, 8, 8) << 10 |
                          field(code, 10, 9) << 8 | field(code, 6, 6) << 7 |
                          field(code, 7, 7) << 6 | field(code, 2, 2) << 5 |
                          field(code, 11, 11) << 4 | field(code, 5, 3) << 1;
  hart.jump_and_link(kind == 1 ? kRa : 0, m.constant(hart.pc + signed_of(offset, 12)));
}

/// Zcmp: CM.PUSH, the three forms of CM.POP, and the moves of two registers.
template <class M>
void on_register_list(Hart<M>& hart, uint32_t code) {
  if (field(code, 12, 10) == 3 && bit(code, 5)) {
    const int pair[] = {saved(field(code, 9, 7)), saved(field(code, 4, 2))};
    if (!bit(code, 6) && pair[0] == pair[1]) return hart.m.lack();
    for (const int i : {0, 1})
      bit(code, 6) ? hart.set(kA0 + i, hart.get(pair[i])) : hart.set(pair[i], hart.get(kA0 + i));
    return;
  }
  const int list = field(code, 7, 4);
  if (field(code, 12, 11) != 3 || bit(code, 8) || list < 4) return hart.m.lack();
  const int kind = field(code, 10, 9);
  const int count = list == 15 ? 13 : list - 3;
  const int bytes = hart.width / 8;
  const int frame = (count * bytes + 15) / 16 * 16 + 16 * field(code, 3, 2);
  for (int i = 0; i < count; ++i) {
    const int number = i == 0 ? kRa : saved(i - 1);
    const auto address = hart.at(kSp, (kind == 0 ? 0 : frame) - (count - i) * bytes);
    if (kind == 0) {
      hart.store(address, hart.get(number), bytes);
      continue;
    }
    const auto value = hart.load(address, bytes, true);
    hart.set(number, value);
    if (i == 0 && kind >= 2) hart.m.leave(value);
  }
  if (kind == 2) hart.set(kA0, hart.m.constant(0));
  hart.set(kSp, hart.get(kSp) + (kind == 0 ? -frame : frame));
}

template <class M>
void in_third_quadrant(Hart<M>& hart, uint32_t code) {
  M& m = hart.m;
  const int d = field(code, 11, 7);
  const int source = field(code, 6, 2);
  const int bytes = bit(code, 13) ? 8 : 4;
  // The low bits of an aligned offset's field hold its high ones.
  const auto slot = [&](uint32_t bits) {
    return hart.at(kSp, (bits & -bytes) | (bits & (bytes - 1)) << 6);
  };
  switch (field(code, 15, 13)) {
    case 0:
      if (bit(code, 12)) hart.need_64_bits();
      return hart.set(d, hart.get(d) << (six_bits(code) & 63));
    case 2:
    case 3:
      return d == 0 ? m.lack() : hart.set(d, hart.load(slot(six_bits(code) & 63), bytes, true));
    case 4:
      if (source != 0)
        return hart.set(d, bit(code, 12) ? hart.get(d) + hart.get(source) : hart.get(source));
      if (d == 0) return bit(code, 12) ? m.trap() : m.lack();
      return hart.jump_through(bit(code, 12) ? kRa : 0, d, 0);
    case 5:
      return on_register_list(hart, code);
    case 6:
    case 7:
      return hart.store(slot(field(code, 12, 7)), hart.get(source), bytes);
    default:
      return m.lack();
  }
}

/// Zcmp takes the encodings of C.FSDSP, so the caller has to rule out a file with doubles.
template <class M>
void execute_compressed(Hart<M>& hart, uint32_t code) {
  if ((code & 3) == 0) in_first_quadrant(hart, code);
  if ((code & 3) == 1) in_second_quadrant(hart, code);
  if ((code & 3) == 2) in_third_quadrant(hart, code);
}

}  // namespace optswarm::emulator::riscv
