// Single-precision arithmetic, as an Arm FPU does it after a reset.

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "check/emulator/micro_ops.h"

namespace optswarm::emulator {
namespace {

constexpr uint32_t kQuiet = 0x00400000;
constexpr uint32_t kDefaultNan = 0x7fc00000;

float number(uint32_t bits) { return std::bit_cast<float>(bits); }
uint32_t bits_of(float value) {
  return std::isnan(value) ? kDefaultNan : std::bit_cast<uint32_t>(value);
}

/// The first signalling NaN wins, and then the first quiet one.
std::optional<uint32_t> nan_among(std::initializer_list<uint32_t> operands) {
  for (const uint32_t quiet : {0U, kQuiet}) {
    for (const uint32_t one : operands) {
      if (std::isnan(number(one)) && (one & kQuiet) == quiet) return one | kQuiet;
    }
  }
  return std::nullopt;
}

uint32_t to_integer(float value, bool has_sign) {
  if (std::isnan(value)) return 0;
  return static_cast<int64_t>(has_sign ? std::clamp<double>(value, INT32_MIN, INT32_MAX)
                                       : std::clamp<double>(value, 0, UINT32_MAX));
}

}  // namespace

uint32_t compute_float(Op op, uint32_t a, uint32_t b, uint32_t c) {
  const float x = number(a);
  const float y = number(b);
  switch (op) {
    case Op::kFloatAdd:
      return nan_among({a, b}).value_or(bits_of(x + y));
    case Op::kFloatSubtract:
      return nan_among({a, b}).value_or(bits_of(x - y));
    case Op::kFloatMultiply:
      return nan_among({a, b}).value_or(bits_of(x * y));
    case Op::kFloatDivide:
      return nan_among({a, b}).value_or(bits_of(x / y));
    case Op::kFloatFused: {
      const bool invalid = (std::isinf(x) && y == 0) || (x == 0 && std::isinf(y));
      if (invalid && (c & kDefaultNan) == kDefaultNan) return kDefaultNan;
      return nan_among({c, a, b}).value_or(bits_of(std::fma(x, y, number(c))));
    }
    case Op::kFloatRoot:
      return nan_among({a}).value_or(bits_of(std::sqrt(x)));
    case Op::kFloatCompare:
      if (std::isunordered(x, y)) return 0b0011;
      if (x == y) return 0b0110;
      return x < y ? 0b1000 : 0b0010;
    case Op::kFloatFromInteger:
      return bits_of(b != 0 ? static_cast<float>(static_cast<int32_t>(a)) : static_cast<float>(a));
    default:
      return to_integer(x, b != 0);
  }
}

}  // namespace optswarm::emulator
