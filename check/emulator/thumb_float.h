// The single-precision FPU of a Cortex-M4, without its status and control register, half precision
// and fixed point. A register for a double is only moved, as its two halves.
#pragma once

#include "check/emulator/thumb_core.h"

namespace optswarm::emulator::thumb {

/// The single register that a field of four bits and one more bit name; for a double, its first.
template <class M>
int float_register(Core<M>& core, uint32_t code, int four, int one) {
  if (bit(code, 8) && bit(code, one)) core.m.lack();
  return kS0 + (field(code, four + 3, four) << 1 | field(code, one, one));
}

template <class M>
void transfer_floats(Core<M>& core, uint32_t code) {
  M& m = core.m;
  const int n = field(code, 19, 16);
  const bool loads = bit(code, 20);
  if (field(code, 24, 21) == 0b0010) {
    const int first = float_register(core, code, 0, 5);
    const int t = field(code, 15, 12);
    if ((code & 0xd0) != 0x10 || first + 1 >= kRegisters || (loads && t == n)) return m.lack();
    loads ? core.set(t, m.get(first)) : m.set(first, core.get(t));
    loads ? core.set(n, m.get(first + 1)) : m.set(first + 1, core.get(n));
    return;
  }
  const int first = float_register(core, code, 12, 22);
  const bool writes_back = bit(code, 21);
  const bool is_single = bit(code, 24) && !writes_back;
  const int words = field(code, 7, 0);
  const int offset = bit(code, 23) ? 4 * words : -4 * words;
  const int count = is_single ? 1 + field(code, 8, 8) : words;
  if (count == 0 || first + count > kRegisters || (bit(code, 8) && count % 2 != 0) ||
      (!is_single && bit(code, 24) == bit(code, 23)))
    return m.lack();
  for (int i = 0; i < count; ++i) {
    const int distance = (bit(code, 24) ? offset : 0) + 4 * i;
    const auto address = n == kPc && is_single && loads ? m.literal(core.aligned_pc() + distance)
                                                        : core.at(core.get(n), distance);
    loads ? m.set(first + i, m.load(address, 4)) : m.store(address, m.get(first + i), 4);
  }
  if (writes_back) core.set(n, core.get(n) + offset);
}

template <class M>
void on_one_float(Core<M>& core, uint32_t code) {
  M& m = core.m;
  const int d = float_register(core, code, 12, 22);
  const auto value = m.get(float_register(core, code, 0, 5));
  if (!bit(code, 6)) {
    if ((code & 0xa0) != 0) m.lack();
    const uint32_t byte = field(code, 19, 16) << 4 | field(code, 3, 0);
    return m.set(d, m.constant(field(byte, 7, 7) << 31 | (bit(byte, 6) ? 0x3e000000 : 0x40000000) |
                               field(byte, 5, 0) << 19));
  }
  switch (field(code, 19, 16)) {
    case 0:
      return m.set(d, bit(code, 7) ? value & 0x7fffffff : value);
    case 1:
      return m.set(d, bit(code, 7) ? apply(Op::kFloatRoot, value) : value ^ 0x80000000);
    case 4:
      return m.set(kFloatFlags, apply(Op::kFloatCompare, m.get(d), value));
    case 5:
      if ((code & 0x2f) != 0) m.lack();
      return m.set(kFloatFlags, apply(Op::kFloatCompare, m.get(d), 0));
    case 8:
      return m.set(d, apply(Op::kFloatFromInteger, value, field(code, 7, 7)));
    case 12:
    case 13:
      if (!bit(code, 7)) m.lack();
      return m.set(d, apply(Op::kFloatToInteger, value, field(code, 16, 16)));
    default:
      return m.lack();
  }
}

template <class M>
void on_floats(Core<M>& core, uint32_t code) {
  using V = M::Value;
  M& m = core.m;
  const int kind = field(code, 23, 23) << 2 | field(code, 21, 20);
  if (kind == 7) return on_one_float(core, code);
  const int d = float_register(core, code, 12, 22);
  const V a = m.get(float_register(core, code, 16, 7));
  const V b = m.get(float_register(core, code, 0, 5));
  const auto negated = [](const V& value, bool wanted) {
    return wanted ? value ^ 0x80000000 : value;
  };
  const V product = negated(apply(Op::kFloatMultiply, a, b), bit(code, 6));
  switch (kind) {
    case 0:
    case 1:
      return m.set(d, apply(Op::kFloatAdd, negated(m.get(d), kind == 1), product));
    case 2:
      return m.set(d, product);
    case 3:
      return m.set(d, apply(bit(code, 6) ? Op::kFloatSubtract : Op::kFloatAdd, a, b));
    case 4:
      return bit(code, 6) ? m.lack() : m.set(d, apply(Op::kFloatDivide, a, b));
    default:
      return m.set(
          d, apply(Op::kFloatFused, negated(a, bit(code, 6)), b, negated(m.get(d), kind == 5)));
  }
}

template <class M>
void execute_float(Core<M>& core, uint32_t code) {
  M& m = core.m;
  if (field(code, 11, 9) != 0b101 || field(code, 25, 24) == 3) return m.lack();
  if (!bit(code, 25)) return transfer_floats(core, code);
  if (!bit(code, 4)) return bit(code, 8) ? m.lack() : on_floats(core, code);
  if (code == 0xeef1fa10) {  // VMRS APSR_nzcv, FPSCR
    for (int flag = kN; flag <= kV; ++flag) m.set(flag, (m.get(kFloatFlags) >> (kV - flag)) & 1);
    return;
  }
  if ((code & 0x00c0006f) != 0 || (bit(code, 21) && !bit(code, 8))) return m.lack();
  const int single = float_register(core, code, 16, 7) + field(code, 21, 21);
  const int t = field(code, 15, 12);
  if (single >= kRegisters) return m.lack();
  bit(code, 20) ? core.set(t, m.get(single)) : m.set(single, core.get(t));
}

}  // namespace optswarm::emulator::thumb
