// The few operations into which every instruction is translated.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace optswarm::emulator {

enum class Isa : uint8_t { kThumb, kRiscv32, kRiscv64 };

constexpr int word_bits(Isa isa) { return isa == Isa::kRiscv64 ? 64 : 32; }
constexpr uint64_t low_bits(int count) { return count >= 64 ? ~0ULL : (1ULL << count) - 1; }
constexpr int64_t signed_of(uint64_t bits, int width) {
  return static_cast<int64_t>(bits << (64 - width)) >> (64 - width);
}
/// Bits `high` down to `low`, as the manuals write them.
constexpr uint32_t field(uint32_t code, int high, int low) {
  return (code >> low) & low_bits(high - low + 1);
}
constexpr bool bit(uint64_t code, int place) { return ((code >> place) & 1) != 0; }

/// Registers are numbered below this, flags included. Numbers from here on are temporaries.
inline constexpr int kRegisters = 64;
using Registers = uint64_t;

/// All work on words. A comparison gives 0 or 1.
enum class Op : uint8_t {
  kConstant,
  kCopy,
  kAdd,
  kSubtract,
  kMultiply,
  kMultiplyHigh,
  kMultiplyHighSigned,
  /// By zero, these give zero.
  kDivide,
  kDivideSigned,
  kAnd,
  kOr,
  kXor,
  /// The count is not cut to the word's width.
  kShiftLeft,
  kShiftRight,
  kShiftRightSigned,
  /// Extends the sign of the low `b` bits.
  kExtend,
  kEqual,
  kLess,
  kLessSigned,
  kSign,
  /// Bit `b` of `a`.
  kBit,
  kAddCarries,
  kAddOverflows,
  kSubtractOverflows,
  kLeadingZeros,
  kCountOnes,
  kReverseBits,
  /// `c ? a : b`
  kSelect,
  /// Single precision, to nearest, with Arm's rules for NaNs.
  kFloatAdd,
  kFloatSubtract,
  kFloatMultiply,
  kFloatDivide,
  /// `c + a * b`, rounded once.
  kFloatFused,
  kFloatRoot,
  /// Gives the flags N, Z, C and V, from bit 3 down.
  kFloatCompare,
  /// `b` says whether the integer has a sign. The second rounds to zero, and saturates.
  kFloatFromInteger,
  kFloatToInteger,
  /// Copies that say what the value may be: an address, its upper part, or a return address.
  kAddress,
  kUpperAddress,
  kLink,
  // From here on they act on more than their result.
  kLoad,
  kStore,
  kJump,
  /// To the constant, if `a` is not zero.
  kBranch,
  /// Skips the rest of the instruction if `a` is zero.
  kRequire,
  /// The constant is a SystemAction, with a register's number above its low byte.
  kSystem,
  kTrap,
};

/// What the world outside sees of an instruction, beside its accesses to memory.
enum class SystemAction : uint8_t {
  kBarrier,
  kWait,
  kMaskInterrupts,
  kRead,
  kWrite,
  kSetBits,
  kClearBits,
  /// A breakpoint, which is also how a program asks its debugger for a service.
  kBreakpoint,
};

struct MicroOp {
  static constexpr uint8_t kNoPlace = 255;

  Op op = Op::kCopy;
  uint8_t to = 0;
  uint8_t a = 0;
  uint8_t b = kNoPlace;
  uint8_t c = kNoPlace;
  /// Of a load or store.
  uint8_t bytes = 0;
  /// `constant` stands in for `b`.
  bool immediate = false;
  uint64_t constant = 0;
};

struct Instruction {
  enum class Flow : uint8_t { kNext, kJump, kCall, kReturn, kTrap, kLacking };

  uint64_t address = 0;
  uint32_t encoding = 0;
  uint8_t size = 2;
  /// Thumb's state of an IT block, before it and after it.
  uint8_t it_state = 0;
  uint8_t next_it_state = 0;
  Flow flow = Flow::kNext;
  /// It may also do nothing.
  bool conditional = false;
  bool loads = false;
  /// It stores, or acts on the system.
  bool acts = false;
  /// Of a direct jump or call; otherwise 0.
  uint64_t target = 0;
  /// The address of the constant that it loads from among the code, or 0.
  uint64_t literal = 0;
  Registers reads = 0;
  Registers writes = 0;
  std::vector<MicroOp> ops;
};

uint32_t compute_float(Op op, uint32_t a, uint32_t b, uint32_t c);

/// The result of an operation before Op::kLoad. Operands and result have no bits beyond `width`.
[[gnu::always_inline]] inline uint64_t compute(Op op, uint64_t a, uint64_t b, uint64_t c,
                                               int width) {
  const uint64_t mask = ~0ULL >> (64 - width);
  const auto with_sign = [&](uint64_t bits) { return signed_of(bits, width); };
  const auto count = static_cast<uint64_t>(width);
  switch (op) {
    case Op::kConstant:
      return b;
    case Op::kAdd:
      return (a + b) & mask;
    case Op::kSubtract:
      return (a - b) & mask;
    case Op::kMultiply:
      return (a * b) & mask;
    case Op::kMultiplyHigh:
      return static_cast<uint64_t>((static_cast<__uint128_t>(a) * b) >> width);
    case Op::kMultiplyHighSigned:
      return static_cast<uint64_t>((__int128_t{with_sign(a)} * with_sign(b)) >> width) & mask;
    case Op::kDivide:
      return b == 0 ? 0 : a / b;
    case Op::kDivideSigned:
      if (b == 0) return 0;
      return (b == mask ? -a : static_cast<uint64_t>(with_sign(a) / with_sign(b))) & mask;
    case Op::kAnd:
      return a & b;
    case Op::kOr:
      return a | b;
    case Op::kXor:
      return a ^ b;
    case Op::kShiftLeft:
      return b >= count ? 0 : (a << b) & mask;
    case Op::kShiftRight:
      return b >= count ? 0 : a >> b;
    case Op::kShiftRightSigned:
      return (with_sign(a) >> (b >= count ? count - 1 : b)) & mask;
    case Op::kExtend:
      return signed_of(a, static_cast<int>(b)) & mask;
    case Op::kEqual:
      return a == b ? 1 : 0;
    case Op::kLess:
      return a < b ? 1 : 0;
    case Op::kLessSigned:
      return with_sign(a) < with_sign(b) ? 1 : 0;
    case Op::kSign:
      return a >> (width - 1);
    case Op::kBit:
      return (a >> b) & 1;
    case Op::kAddCarries:
      return ((a + b) & mask) < a ? 1 : 0;
    case Op::kAddOverflows:
      return ((~(a ^ b) & (a ^ (a + b))) >> (width - 1)) & 1;
    case Op::kSubtractOverflows:
      return (((a ^ b) & (a ^ (a - b))) >> (width - 1)) & 1;
    case Op::kLeadingZeros:
      return std::countl_zero(a) - (64 - width);
    case Op::kCountOnes:
      return std::popcount(a);
    case Op::kReverseBits: {
      uint64_t reversed = 0;
      for (int i = 0; i < width; ++i) reversed = (reversed << 1) | ((a >> i) & 1);
      return reversed;
    }
    case Op::kSelect:
      return c != 0 ? a : b;
    case Op::kCopy:
    case Op::kAddress:
    case Op::kUpperAddress:
    case Op::kLink:
      return a;
    default:
      return compute_float(op, a, b, c);
  }
}

/// Translates the instruction whose first four bytes, or fewer, are `bytes`. One that the emulator
/// does not have gets Flow::kLacking, its right size, and no operations.
Instruction decode(Isa isa, uint64_t address, uint32_t bytes, uint8_t it_state = 0);

}  // namespace optswarm::emulator
