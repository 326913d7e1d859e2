// Thumb's four-byte instructions. In `code`, the first halfword is the upper one.
#pragma once

#include "check/emulator/thumb_dsp.h"
#include "check/emulator/thumb_float.h"

namespace optswarm::emulator::thumb {

/// The operations that take a shifted register or a modified constant.
template <class M>
void process_data(Core<M>& core, uint32_t code, const typename Core<M>::Shifted& operand) {
  using V = M::Value;
  const int kind = field(code, 24, 21);
  const int n = field(code, 19, 16);
  const int d = field(code, 11, 8);
  const bool flags = bit(code, 20);
  const V& b = operand.value;
  const auto result = [&]() -> V {
    switch (kind) {
      case 0:
        return core.logical(core.get(n) & b, operand, flags);
      case 1:
        return core.logical(core.get(n) & ~b, operand, flags);
      case 2:
        return core.logical(n == kPc ? b : core.get(n) | b, operand, flags);
      case 3:
        return core.logical(n == kPc ? ~b : core.get(n) | ~b, operand, flags);
      case 4:
        return core.logical(core.get(n) ^ b, operand, flags);
      case 8:
        return core.add(core.get(n), b, flags);
      case 10:
        return core.add_with_carry(core.get(n), b, flags);
      case 11:
        return core.add_with_carry(core.get(n), ~b, flags);
      case 13:
        return core.subtract(core.get(n), b, flags);
      case 14:
        return core.subtract(b, core.get(n), flags);
      default:
        core.m.lack();
        return b;
    }
  }();
  const bool only_tests = d == kPc && flags && (kind == 0 || kind == 4 || kind == 8 || kind == 13);
  if (!only_tests) core.set(d, result);
}

constexpr uint32_t twelve_bits(uint32_t code) {
  return field(code, 26, 26) << 11 | field(code, 14, 12) << 8 | field(code, 7, 0);
}
constexpr int five_bits(uint32_t code) { return field(code, 14, 12) << 2 | field(code, 7, 6); }

template <class M>
void with_modified_constant(Core<M>& core, uint32_t code) {
  const uint32_t bits = twelve_bits(code);
  if (bits < 0x400) {
    constexpr uint32_t kRepeats[] = {1, 0x00010001, 0x01000100, 0x01010101};
    return process_data(core, code, {core.m.constant((bits & 0xff) * kRepeats[bits >> 8])});
  }
  const uint32_t value = std::rotr(0x80 | (bits & 0x7f), static_cast<int>(bits >> 7));
  process_data(core, code, {core.m.constant(value), core.m.constant(value >> 31)});
}

template <class M>
void with_shifted_register(Core<M>& core, uint32_t code) {
  if (bit(code, 15)) core.m.lack();
  const auto operand = core.shift(core.get(field(code, 3, 0)), field(code, 5, 4), five_bits(code));
  if (field(code, 24, 20) != 0b01100 || bit(code, 4)) return process_data(core, code, operand);
  // PKHBT and PKHTB.
  const uint32_t kept = bit(code, 5) ? 0xffff0000 : 0xffff;
  core.set(field(code, 11, 8), (core.get(field(code, 19, 16)) & kept) | (operand.value & ~kept));
}

template <class M>
void with_plain_constant(Core<M>& core, uint32_t code) {
  M& m = core.m;
  const int n = field(code, 19, 16);
  const int d = field(code, 11, 8);
  const int kind = field(code, 24, 20);
  const int low = five_bits(code);
  const int last = field(code, 4, 0);
  if (kind >= 16 && (bit(code, 26) || bit(code, 5))) m.lack();
  switch (kind) {
    case 0:
    case 10: {
      const uint32_t offset = kind == 0 ? twelve_bits(code) : -twelve_bits(code);
      return core.set(d, n == kPc ? apply(Op::kAddress, m.constant(core.aligned_pc() + offset))
                                  : core.get(n) + offset);
    }
    case 4:
      return core.set(d, m.constant(n << 12 | twelve_bits(code)));
    case 12:
      return core.set(
          d, apply(Op::kAddress, (core.get(d) & 0xffff) | ((n << 12 | twelve_bits(code)) << 16)));
    case 16:
    case 18:
    case 24:
    case 26:
      return saturate(core, code, low);
    case 20:
    case 28:
      if (low + last > 31) return m.lack();
      return core.set(d, kind == 20 ? extend(core.get(n) >> low, last + 1)
                                    : (core.get(n) >> low) & low_bits(last + 1));
    case 22: {
      if (last < low) return m.lack();
      const uint64_t mask = low_bits(last - low + 1) << low;
      const auto cleared = core.get(d) & ~mask;
      return core.set(d, n == kPc ? cleared : cleared | ((core.get(n) << low) & mask));
    }
    default:
      return m.lack();
  }
}

template <class M>
void control(Core<M>& core, uint32_t code) {
  M& m = core.m;
  const uint32_t special = field(code, 7, 0);
  // The special registers below 4 have the flags in them, and 8 and 9 are stack pointers.
  const bool is_apart = special == 5 || (special >= 16 && special <= 20);
  if ((code & 0xfff0f000) == 0xf7f0a000) return m.trap();
  if ((code & 0xffffff00) == 0xf3af8000) return core.hint(special);
  if (code == 0xf3bf8f2f) return;  // CLREX
  if ((code & 0xffffff00) == 0xf3bf8f00 && special >= 0x40 && special < 0x70)
    return void(m.system(SystemAction::kBarrier, special >> 4, m.constant(0)));
  if ((code & 0xfffff000) == 0xf3ef8000 && is_apart)
    return core.set(field(code, 11, 8), m.system(SystemAction::kRead, special, m.constant(0)));
  if ((code & 0xfff0ff00) == 0xf3808800 && is_apart)
    return void(m.system(SystemAction::kWrite, special, core.get(field(code, 19, 16))));
  m.lack();
}

template <class M>
void branch_or_control(Core<M>& core, uint32_t code) {
  const uint32_t sign = field(code, 26, 26);
  const uint32_t first = field(code, 13, 13);
  const uint32_t second = field(code, 11, 11);
  if (bit(code, 12)) {
    const uint32_t offset = sign << 23 | (first ^ sign ^ 1) << 22 | (second ^ sign ^ 1) << 21 |
                            field(code, 25, 16) << 11 | field(code, 10, 0);
    const auto target = core.m.constant((core.pc + 4 + 2 * signed_of(offset, 24)) | 1);
    return bit(code, 14) ? core.call(target, 4) : core.m.jump(target);
  }
  if (bit(code, 14)) return core.m.lack();
  if (field(code, 25, 23) == 7) return control(core, code);
  if (core.in_it_block) return core.m.lack();
  const uint32_t offset =
      sign << 19 | second << 18 | first << 17 | field(code, 21, 16) << 11 | field(code, 10, 0);
  core.m.branch(core.condition(field(code, 25, 22)), core.pc + 4 + 2 * signed_of(offset, 20));
}

template <class M>
void load_or_store_one(Core<M>& core, uint32_t code) {
  using V = M::Value;
  M& m = core.m;
  const int bytes = 1 << field(code, 22, 21);
  const bool loads = bit(code, 20);
  const bool has_sign = bit(code, 24);
  const int n = field(code, 19, 16);
  const int t = field(code, 15, 12);
  if (bytes == 8 || (has_sign && (!loads || bytes == 4)) || (n == kPc && !loads)) return m.lack();
  bool writes_back = false;
  const V address = [&]() -> V {
    const int wide = field(code, 11, 0);
    if (n == kPc) return m.literal(core.aligned_pc() + (bit(code, 23) ? wide : -wide));
    if (bit(code, 23)) return core.at(core.get(n), wide);
    if (field(code, 11, 6) == 0)
      return core.get(n) + (core.get(field(code, 3, 0)) << field(code, 5, 4));
    writes_back = bit(code, 8);
    if (!bit(code, 11) || (writes_back ? n == t : field(code, 10, 9) != 2)) m.lack();
    const int offset = field(code, 7, 0);
    const V moved = core.get(n) + (bit(code, 9) ? offset : -offset);
    if (writes_back) core.set(n, moved);
    return bit(code, 10) ? moved : core.get(n);
  }();
  if (!loads) return m.store(address, core.get(t), bytes);
  if (t != kPc) return core.set(t, core.load(address, bytes, has_sign));
  if (bytes == 4) return n == kSp ? m.leave(m.load(address, 4)) : m.jump(m.load(address, 4));
  // PLD and PLI are only hints.
  if (bytes != 1 || writes_back) m.lack();
}

/// There is one thread, so an exclusive store succeeds.
template <class M>
void exclusive_or_table(Core<M>& core, uint32_t code) {
  M& m = core.m;
  const int n = field(code, 19, 16);
  const int t = field(code, 15, 12);
  const int kind = field(code, 7, 4);
  const bool loads = bit(code, 20);
  const auto access = [&](const auto& address, int bytes, int status, bool is_exclusive) {
    if (loads || !is_exclusive ? status != kPc : status == n || status == t) m.lack();
    if (loads) return core.set(t, m.load(address, bytes));
    m.store(address, core.get(t), bytes);
    if (is_exclusive) core.set(status, m.constant(0));
  };
  if (!bit(code, 23))
    return access(core.at(core.get(n), 4 * field(code, 7, 0)), 4, field(code, 11, 8), true);
  if (loads && kind < 2 && field(code, 15, 8) == 0xf0) {
    const auto table = n == kPc ? core.here() : core.get(n);
    const auto entry = m.load(table + (core.get(field(code, 3, 0)) << kind), 1 << kind);
    return m.jump((entry << 1) + (core.pc + 5));
  }
  // From 8 on they acquire or release, as in Armv8-M.
  if (field(code, 11, 8) != 15 || kind < 4 || kind == 6 || kind % 4 == 3) return m.lack();
  access(core.get(n), 1 << (kind % 4), field(code, 3, 0), bit(kind, 2));
}

template <class M>
void load_or_store_several(Core<M>& core, uint32_t code) {
  M& m = core.m;
  const int n = field(code, 19, 16);
  const bool loads = bit(code, 20);
  const bool writes_back = bit(code, 21);
  if (!bit(code, 22)) {
    const uint32_t list = field(code, 15, 0);
    if (bit(code, 24) == bit(code, 23) || bit(list, kSp) || std::popcount(list) < 2 ||
        (writes_back && bit(list, n)))
      return m.lack();
    return core.transfer_list(n, list, loads, bit(code, 24), writes_back);
  }
  if (!bit(code, 24) && !writes_back) return exclusive_or_table(core, code);
  const int first = field(code, 15, 12);
  const int second = field(code, 11, 8);
  if ((writes_back && (n == first || n == second)) || (loads && first == second)) return m.lack();
  const int offset = (bit(code, 23) ? 4 : -4) * static_cast<int>(field(code, 7, 0));
  const int start = bit(code, 24) ? offset : 0;
  for (const int half : {0, 1}) {
    const auto address = n == kPc && loads ? m.literal(core.aligned_pc() + start + 4 * half)
                                           : core.at(core.get(n), start + 4 * half);
    const int t = half == 0 ? first : second;
    loads ? core.set(t, m.load(address, 4)) : m.store(address, core.get(t), 4);
  }
  if (writes_back) core.set(n, core.get(n) + offset);
}

template <class M>
void execute_wide(Core<M>& core, uint32_t code) {
  switch (field(code, 28, 25)) {
    case 0b0100:
      return load_or_store_several(core, code);
    case 0b0101:
      return with_shifted_register(core, code);
    case 0b0110:
    case 0b0111:
      return execute_float(core, code);
    case 0b1100:
      return load_or_store_one(core, code);
    case 0b1101:
      if (!bit(code, 24)) return on_registers(core, code);
      return bit(code, 23) ? multiply_long(core, code) : multiply(core, code);
    case 0b1110:
    case 0b1111:
      return core.m.lack();
    default:
      if (bit(code, 15)) return branch_or_control(core, code);
      return bit(code, 25) ? with_plain_constant(core, code) : with_modified_constant(core, code);
  }
}

}  // namespace optswarm::emulator::thumb
