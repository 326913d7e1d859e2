// The fields of AArch64's instructions, after the Arm architecture manual.
#pragma once

#include "check/bytes/instruction_set.h"

namespace optswarm::bytes::aarch64 {

// The bits that hold an instruction's constant.
inline constexpr uint64_t kJump = 0x03FFFFFF;
inline constexpr uint64_t kBranch = 0x00FFFFE0;
inline constexpr uint64_t kBitTest = 0x0007FFE0;
inline constexpr uint64_t kDistance = 0x60FFFFE0;
inline constexpr uint64_t kOffset = 0x003FFC00;
inline constexpr uint64_t kHalf = 0x001FFFE0;

// Instructions on 64 bits, with zeros for their registers and constants.
inline constexpr uint64_t kNop = 0xD503201F;
inline constexpr uint64_t kAdr = 0x10000000;
inline constexpr uint64_t kAdrp = 0x90000000;
inline constexpr uint64_t kAdd = 0x91000000;
inline constexpr uint64_t kLoad = 0xF9400000;
inline constexpr uint64_t kLoadLiteral = 0x58000000;
inline constexpr uint64_t kJumpToRegister = 0xD61F0000;

constexpr uint64_t rd(uint64_t code) { return bits(code, 4, 0); }
constexpr uint64_t rn(uint64_t code) { return bits(code, 9, 5); }
/// An instruction with these two registers.
constexpr uint64_t with(uint64_t code, uint64_t to, uint64_t from = 0) {
  return code | from << 5 | to;
}
constexpr uint64_t offset_in(uint64_t code) { return bits(code, 21, 10); }
/// Of `adr`, in bytes, and of `adrp`, in pages.
constexpr int64_t distance_in(uint64_t code) {
  return sign_extended(bits(code, 23, 5) << 2 | bits(code, 30, 29), 21);
}
constexpr uint64_t page_of(uint64_t code, uint64_t address) {
  return (address & ~low_bits(12)) + 4096 * distance_in(code);
}

/// Of a branch, an `adr` or the load of a literal.
std::optional<uint64_t> destination(uint64_t code, uint64_t address);

void follow(Walk& walk, std::span<const Relocation> relocations);

}  // namespace optswarm::bytes::aarch64
