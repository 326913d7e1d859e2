// What Thumb's instructions do on the M profile: the two-byte ones, and the way to the others.
// translator.h says what the machine `M` has to offer. The flag Q is not kept.
#pragma once

#include "check/emulator/thumb_wide.h"

namespace optswarm::emulator::thumb {

constexpr bool is_wide(uint32_t first_half) { return field(first_half, 15, 11) >= 0b11101; }

template <class M>
void shift_add_or_move(Core<M>& core, uint32_t code) {
  using V = M::Value;
  const bool flags = !core.in_it_block;
  const int kind = field(code, 13, 11);
  if (kind < 3) {
    const auto shifted = core.shift(core.get(field(code, 5, 3)), kind, field(code, 10, 6));
    return core.set(field(code, 2, 0), core.logical(shifted.value, shifted, flags));
  }
  if (kind == 3) {
    const V a = core.get(field(code, 5, 3));
    const V b = bit(code, 10) ? core.m.constant(field(code, 8, 6)) : core.get(field(code, 8, 6));
    return core.set(field(code, 2, 0),
                    bit(code, 9) ? core.subtract(a, b, flags) : core.add(a, b, flags));
  }
  const int d = field(code, 10, 8);
  const V constant = core.m.constant(field(code, 7, 0));
  if (kind == 4) core.set(d, flags ? core.tested(constant) : constant);
  if (kind == 5) core.subtract(core.get(d), constant, true);
  if (kind == 6) core.set(d, core.add(core.get(d), constant, flags));
  if (kind == 7) core.set(d, core.subtract(core.get(d), constant, flags));
}

template <class M>
void on_two_registers(Core<M>& core, uint32_t code) {
  using V = M::Value;
  const bool flags = !core.in_it_block;
  const int d = field(code, 2, 0);
  const V a = core.get(d);
  const V b = core.get(field(code, 5, 3));
  const auto logical = [&](const V& result) { core.set(d, flags ? core.tested(result) : result); };
  switch (const int kind = field(code, 9, 6)) {
    case 0:
      return logical(a & b);
    case 1:
      return logical(a ^ b);
    case 2:
    case 3:
    case 4:
      return core.set(d, core.shift_by_register(a, kind - 2, b, flags));
    case 5:
      return core.set(d, core.add_with_carry(a, b, flags));
    case 6:
      return core.set(d, core.add_with_carry(a, ~b, flags));
    case 7:
      return core.set(d, core.shift_by_register(a, kRor, b, flags));
    case 8:
      return void(core.tested(a & b));
    case 9:
      return core.set(d, core.subtract(core.m.constant(0), b, flags));
    case 10:
      return void(core.subtract(a, b, true));
    case 11:
      return void(core.add(a, b, true));
    case 12:
      return logical(a | b);
    case 13:
      return logical(a * b);
    case 14:
      return logical(a & ~b);
    default:
      return logical(~b);
  }
}

template <class M>
void on_high_registers(Core<M>& core, uint32_t code) {
  using V = M::Value;
  const int d = field(code, 7, 7) << 3 | field(code, 2, 0);
  const int source = field(code, 6, 3);
  const int kind = field(code, 9, 8);
  if (kind == 1) return void(core.subtract(core.get(d), core.get(source), true));
  if (kind == 3 && field(code, 2, 0) != 0) return core.m.lack();
  if (kind == 3 && bit(code, 7)) return core.call(core.get(source), 2);
  const auto any = [&](int number) { return number == kPc ? core.here() : core.get(number); };
  V result = kind == 3 ? core.get(source) : any(source);
  if (kind == 0) result = any(d) + result;
  if (kind != 3 && d != kPc) return core.set(d, result);
  kind != 0 && source == kLr ? core.m.leave(result) : core.m.jump(result);
}

template <class M>
void load_or_store(Core<M>& core, uint32_t code) {
  const auto access = [&](int number, const auto& address, int bytes, bool loads, bool has_sign) {
    loads ? core.set(number, core.load(address, bytes, has_sign))
          : core.m.store(address, core.get(number), bytes);
  };
  const int group = field(code, 15, 12);
  const auto base = core.get(field(code, 5, 3));
  if (group == 5) {
    constexpr int kBytes[] = {4, 2, 1, 1, 4, 2, 1, 2};
    const int kind = field(code, 11, 9);
    access(field(code, 2, 0), base + core.get(field(code, 8, 6)), kBytes[kind], kind >= 3,
           kind % 4 == 3);
  } else if (group == 9) {
    access(field(code, 10, 8), core.at(core.get(kSp), 4 * field(code, 7, 0)), 4, bit(code, 11),
           false);
  } else {
    const int bytes = group == 6 ? 4 : group - 6;
    access(field(code, 2, 0), core.at(base, bytes * field(code, 10, 6)), bytes, bit(code, 11),
           false);
  }
}

template <class M>
void miscellaneous(Core<M>& core, uint32_t code) {
  M& m = core.m;
  const int d = field(code, 2, 0);
  const auto source = core.get(field(code, 5, 3));
  switch (field(code, 11, 8)) {
    case 0: {
      const int bytes = 4 * field(code, 6, 0);
      return core.set(kSp, core.get(kSp) + (bit(code, 7) ? -bytes : bytes));
    }
    case 1:
    case 3:
    case 9:
    case 11:
      if (core.in_it_block) m.lack();
      return m.branch(equal(core.get(d), 0) ^ field(code, 11, 11),
                      core.pc + 4 + (field(code, 9, 9) << 6 | field(code, 7, 3) << 1));
    case 2: {
      const int bits = bit(code, 6) ? 8 : 16;
      return core.set(d, bit(code, 7) ? source & low_bits(bits) : extend(source, bits));
    }
    case 4:
    case 5:
      return core.transfer_list(kSp, field(code, 7, 0) | field(code, 8, 8) << kLr, false, true,
                                true);
    case 6:
      if ((code & 0xec) != 0x60) m.lack();
      return void(m.system(SystemAction::kMaskInterrupts, field(code, 1, 0),
                           m.constant(field(code, 4, 4))));
    case 10:
      if (field(code, 7, 6) == 2) m.lack();
      return core.set(d, core.reversed(source, field(code, 7, 6)));
    case 12:
    case 13:
      return core.transfer_list(kSp, field(code, 7, 0) | field(code, 8, 8) << kPc, true, false,
                                true);
    case 14:
      // It would ignore the block's condition.
      if (core.in_it_block) return m.lack();
      // That number asks for semihosting.
      if (field(code, 7, 0) != 0xab) return m.trap();
      return core.set(0, m.system(SystemAction::kBreakpoint, 0, core.get(0)));
    case 15:
      return core.hint(field(code, 7, 4));
    default:
      return m.lack();
  }
}

template <class M>
void execute_narrow(Core<M>& core, uint32_t code) {
  M& m = core.m;
  const int high = field(code, 10, 8);
  const uint32_t byte = field(code, 7, 0);
  switch (field(code, 15, 12)) {
    case 0:
    case 1:
    case 2:
    case 3:
      return shift_add_or_move(core, code);
    case 4:
      if (bit(code, 11)) return core.set(high, m.load(m.literal(core.aligned_pc() + 4 * byte), 4));
      return bit(code, 10) ? on_high_registers(core, code) : on_two_registers(core, code);
    case 10:
      if (bit(code, 11)) return core.set(high, core.get(kSp) + 4 * byte);
      return core.set(high, apply(Op::kAddress, m.constant(core.aligned_pc() + 4 * byte)));
    case 11:
      return miscellaneous(core, code);
    case 12:
      return core.transfer_list(high, byte, bit(code, 11), false,
                                !bit(code, 11) || !bit(byte, high));
    case 13:
      if (field(code, 11, 8) == 14) return m.trap();
      if (field(code, 11, 8) == 15 || core.in_it_block) return m.lack();
      return m.branch(core.condition(field(code, 11, 8)), core.pc + 4 + 2 * signed_of(byte, 8));
    case 14:
      return m.jump(m.constant((core.pc + 4 + 2 * signed_of(code, 11)) | 1));
    default:
      return load_or_store(core, code);
  }
}

/// `code` is as it lies in memory. Returns the state of the IT block for the next instruction.
template <class M>
uint8_t execute(M& m, uint32_t pc, uint32_t code, uint8_t it_state) {
  Core<M> core{m, pc, it_state != 0};
  if (field(code, 15, 8) == 0xbf && field(code, 3, 0) != 0) {
    if (core.in_it_block || field(code, 7, 4) == 15) m.lack();
    return field(code, 7, 0);
  }
  if (core.in_it_block && it_state >> 4 < 14) m.require(core.condition(it_state >> 4));
  is_wide(code) ? execute_wide(core, std::rotl(code, 16)) : execute_narrow(core, code);
  return (it_state & 7) == 0 ? 0 : (it_state & 0xe0) | ((it_state << 1) & 0x1f);
}

}  // namespace optswarm::emulator::thumb
