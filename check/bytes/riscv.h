// The fields of RISC-V's instructions, after its instruction set manual.
#pragma once

#include "check/bytes/instruction_set.h"

namespace optswarm::bytes::riscv {

inline constexpr uint64_t kLui = 0x37;
inline constexpr uint64_t kAuipc = 0x17;
inline constexpr uint64_t kJal = 0x6F;
inline constexpr uint64_t kJalr = 0x67;
inline constexpr uint64_t kBranch = 0x63;
inline constexpr uint64_t kGp = 3;
inline constexpr uint64_t kTp = 4;
// The bits that hold an instruction's constant, or its base register.
inline constexpr uint64_t kUpper = 0xFFFFF000;
inline constexpr uint64_t kLoadOffset = 0xFFF00000;
inline constexpr uint64_t kStoreOffset = 0xFE000F80;
inline constexpr uint64_t kBase = 0xF8000;
/// The low part of an address is signed, so the high part is rounded.
inline constexpr uint64_t kRounding = 0x800;

constexpr uint64_t opcode(uint64_t code) { return bits(code, 6, 0); }
constexpr uint64_t rd(uint64_t code) { return bits(code, 11, 7); }
constexpr uint64_t rs1(uint64_t code) { return bits(code, 19, 15); }
constexpr int64_t upper(uint64_t code) { return sign_extended(code & kUpper, 32); }
constexpr int64_t load_offset(uint64_t code) { return sign_extended(bits(code, 31, 20), 12); }
constexpr int64_t store_offset(uint64_t code) {
  return sign_extended(bits(code, 31, 25) << 5 | rd(code), 12);
}
constexpr uint64_t length(uint64_t code) { return code % 4 == 3 ? 4 : 2; }

constexpr bool is_short_jump(uint64_t code) { return (code & 0xE003) == 0xA001; }
constexpr bool is_short_call(uint64_t code, uint32_t word) {
  return word == 4 && (code & 0xE003) == 0x2001;
}

/// Of a jump or a branch. `word` is the size of an address.
std::optional<int64_t> distance(uint64_t code, uint32_t word);
bool is_padding(std::string_view bytes);
/// InstructionSet::follow.
void follow(Walk& walk, std::span<const Relocation> relocations);

}  // namespace optswarm::bytes::riscv
