// Thumb, after the Arm architecture manuals and "ELF for the Arm Architecture". In a 32-bit
// instruction that is read as a number, the first halfword is the low one.

#include <bit>

#include "check/bytes/instruction_set.h"

namespace optswarm::bytes {
namespace {

using Form = Reference::Form;

// The bits that hold an instruction's constant.
constexpr uint64_t kWideBranch = 0x2FFF07FF;
constexpr uint64_t kWideConditionalBranch = 0x2FFF003F;
constexpr uint64_t kMoveWide = 0x70FF040F;
/// Is set in `bl`, and clear in `blx`.
constexpr uint64_t kStaysThumb = 0x10000000;
constexpr uint64_t kWideNop = 0x8000F3AF;

uint64_t moved_constant(uint64_t code) {
  return bits(code, 3, 0) << 12 | bits(code, 10, 10) << 11 | bits(code, 30, 28) << 8 |
         bits(code, 23, 16);
}

/// What literals and `adr` count from.
uint64_t word_pc(uint64_t address) { return (address + 4) & ~uint64_t{3}; }

std::optional<uint64_t> narrow_destination(uint64_t code, uint64_t address) {
  const uint64_t pc = address + 4;
  if ((code & 0xF800) == 0xE000) return pc + sign_extended(bits(code, 10, 0) << 1, 12);  // b
  if ((code & 0xF000) == 0xD000 && bits(code, 11, 8) < 14)                               // b<cond>
    return pc + sign_extended(bits(code, 7, 0) << 1, 9);
  if ((code & 0xF500) == 0xB100)
    return pc + (bits(code, 9, 9) << 6 | bits(code, 7, 3) << 1);  // cbz
  if ((code & 0xF800) == 0x4800 || (code & 0xF800) == 0xA000)     // ldr, adr
    return word_pc(address) + 4 * bits(code, 7, 0);
  return std::nullopt;
}

std::optional<uint64_t> wide_branch(uint64_t first, uint64_t second, uint64_t address) {
  const uint64_t pc = address + 4;
  const uint64_t sign = bits(first, 10, 10);
  const uint64_t j1 = bits(second, 13, 13);
  const uint64_t j2 = bits(second, 11, 11);
  const uint64_t low = bits(second, 10, 0) << 1;
  if ((second & 0x5000) == 0) {  // b<cond>.w
    if (bits(first, 9, 6) >= 14) return std::nullopt;
    return pc + sign_extended(sign << 20 | j2 << 19 | j1 << 18 | bits(first, 5, 0) << 12 | low, 21);
  }
  if ((second & 0x5001) == 0x4001) {  // the loop instructions
    const uint64_t distance = bits(second, 10, 1) << 2 | j2 << 1;
    if ((first & 0xFF80) != 0xF000 || j1 != 0) return std::nullopt;
    return bits(first, 3, 0) == 15 ? pc - distance : pc + distance;
  }
  const int64_t distance = sign_extended(
      sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22 | bits(first, 9, 0) << 12 | low,
      25);
  return ((second & 0x1000) != 0 ? pc : word_pc(address)) + distance;
}

std::optional<uint64_t> destination(std::string_view instruction, uint64_t address,
                                    uint32_t /*word*/) {
  const uint64_t first = number_at(instruction, 0, 2);
  const uint64_t second = number_at(instruction, 2, 2);
  if (instruction.size() == 2) return narrow_destination(first, address);
  if (instruction.size() != 4) return std::nullopt;
  if ((first & 0xF800) == 0xF000 && second >= 0x8000) return wide_branch(first, second, address);
  const auto literal = [&](bool adds, uint64_t distance) {
    return adds ? word_pc(address) + distance : word_pc(address) - distance;
  };
  const bool adds = bits(first, 7, 7) != 0;
  if ((first & 0xFE1F) == 0xF81F) return literal(adds, bits(second, 11, 0));     // ldr.w and kin
  if ((first & 0xFF7F) == 0xE95F) return literal(adds, 4 * bits(second, 7, 0));  // ldrd
  if ((first & 0xFF3F) == 0xED1F && bits(second, 11, 10) == 2)                   // vldr
    return literal(adds, (bits(second, 9, 8) == 1 ? 2 : 4) * bits(second, 7, 0));
  if ((first & 0xFBFF) == 0xF20F || (first & 0xFBFF) == 0xF2AF)  // adr.w
    return literal(!adds, moved_constant(second << 16 | first) & 0xFFF);
  return std::nullopt;
}

/// Of the branch that a relocation applies to, or zero.
uint64_t branch_size(uint32_t type) {
  if (type == elf::R_ARM_THM_JUMP11 || type == elf::R_ARM_THM_JUMP8) return 2;
  const bool wide =
      type == elf::R_ARM_THM_CALL || type == elf::R_ARM_THM_JUMP24 || type == elf::R_ARM_THM_JUMP19;
  return wide ? 4 : 0;
}

/// A branch's addend is given without the distance to pc, so it is that of the operand.
int64_t addend(const Relocation& relocation, std::string_view bytes) {
  if (const uint64_t size = branch_size(relocation.type))
    return static_cast<int64_t>(destination(part_of(bytes, 0, size), 0, 4).value_or(0));
  const uint64_t code = number_at(bytes, 0, 4);
  switch (relocation.type) {
    case elf::R_ARM_THM_MOVW_ABS_NC:
    case elf::R_ARM_THM_MOVT_ABS:
    case elf::R_ARM_THM_MOVW_PREL_NC:
    case elf::R_ARM_THM_MOVT_PREL:
      return sign_extended(moved_constant(code), 16);
    case elf::R_ARM_THM_ALU_ABS_G0_NC:
    case elf::R_ARM_THM_ALU_ABS_G1_NC:
    case elf::R_ARM_THM_ALU_ABS_G2_NC:
    case elf::R_ARM_THM_ALU_ABS_G3:
      return static_cast<int64_t>(bits(code, 7, 0));
    case elf::R_ARM_PREL31:
      return sign_extended(code, 31);
    default:
      return sign_extended(code, 32);
  }
}

/// Only a wide branch may go through a veneer.
void follow_branch(Walk& walk, const Relocation& one, uint64_t mask) {
  const uint64_t size = branch_size(one.type);
  const uint64_t address = walk.address_of(one.offset);
  const uint64_t now = walk.now(one.offset, size);
  // GNU ld leaves out a call of a weak symbol that nothing defines.
  if (size == 4 && (now == kWideNop || now == 0xBF00E000)) {
    walk.take(one.offset, size, size);
    walk.refer(one, Form::kCall, (address + size) | 1);
    return;
  }
  walk.field(one.offset, size, mask);
  const bool leaves_thumb = one.type == elf::R_ARM_THM_CALL && (now & kStaysThumb) == 0;
  const auto to = destination(part_of(walk.linked_from(one.offset), 0, size), address, 4);
  if (!to || (leaves_thumb && bits(now, 16, 16) != 0)) return walk.unknown(one);
  if (size == 2) {
    walk.refer(one, Form::kAddress, *to).mask &= ~uint64_t{1};
  } else {
    walk.refer(one, Form::kCall, leaves_thumb ? *to : *to | 1);
  }
}

void follow_one(Walk& walk, const Relocation& one) {
  const uint64_t at = one.offset;
  const auto part = [&](uint64_t value, int shift, int width) {
    walk.refer(one, Form::kAddress, value << shift).mask = low_bits(width) << shift;
  };
  const auto slot = [&](Form form) { walk.refer_to_slot(one, form, walk.relative_field(at, 4)); };
  switch (one.type) {
    case elf::R_ARM_ABS32:
    case elf::R_ARM_TARGET1:
      return walk.pointer(one);
    case elf::R_ARM_REL32:
      walk.refer(one, Form::kAddress, walk.relative_field(at, 4));
      return;
    case elf::R_ARM_PREL31:
      walk.refer(one, Form::kCall,
                 walk.address_of(at) + sign_extended(walk.field(at, 4, low_bits(31)), 31));
      return;
    case elf::R_ARM_TARGET2: {
      const uint64_t to = walk.relative_field(at, 4);
      walk.refer(one, Form::kAddress, to).has_alternative = true;
      walk.refer_to_slot(one, Form::kAddressSlot, to).has_alternative = true;
      walk.refer(one, Form::kAddress, walk.now(at, 4));
      return;
    }
    case elf::R_ARM_THM_CALL:
      return follow_branch(walk, one, kWideBranch | kStaysThumb);
    case elf::R_ARM_THM_JUMP24:
      return follow_branch(walk, one, kWideBranch);
    case elf::R_ARM_THM_JUMP19:
      return follow_branch(walk, one, kWideConditionalBranch);
    case elf::R_ARM_THM_JUMP11:
      return follow_branch(walk, one, low_bits(11));
    case elf::R_ARM_THM_JUMP8:
      return follow_branch(walk, one, low_bits(8));
    case elf::R_ARM_THM_MOVW_ABS_NC:
      return part(moved_constant(walk.field(at, 4, kMoveWide)), 0, 16);
    case elf::R_ARM_THM_MOVT_ABS:
      return part(moved_constant(walk.field(at, 4, kMoveWide)), 16, 16);
    case elf::R_ARM_THM_ALU_ABS_G0_NC:
    case elf::R_ARM_THM_ALU_ABS_G1_NC:
    case elf::R_ARM_THM_ALU_ABS_G2_NC:
    case elf::R_ARM_THM_ALU_ABS_G3:
      return part(bits(walk.field(at, 2, low_bits(8)), 7, 0),
                  8 * static_cast<int>(one.type - elf::R_ARM_THM_ALU_ABS_G0_NC), 8);
    case elf::R_ARM_GOT_PREL:
      return slot(Form::kAddressSlot);
    case elf::R_ARM_TLS_IE32:
      return slot(Form::kThreadOffsetSlot);
    case elf::R_ARM_TLS_GD32:
      return slot(Form::kVariableSlots);
    case elf::R_ARM_TLS_LDM32:
      return slot(Form::kModuleSlots);
    case elf::R_ARM_TLS_LE32:
      walk.refer(one, Form::kThreadOffset, walk.field(at, 4));
      return;
    case elf::R_ARM_TLS_LDO32:
      walk.refer(one, Form::kModuleOffset, walk.field(at, 4));
      return;
    default:
      return walk.unknown(one);
  }
}

void follow(Walk& walk, std::span<const Relocation> relocations) {
  for (const Relocation& one : relocations) follow_one(walk, one);
}

Slot::Kind slot_kind(uint32_t type) {
  switch (type) {
    case elf::R_ARM_ABS32:
    case elf::R_ARM_GLOB_DAT:
    case elf::R_ARM_JUMP_SLOT:
    case elf::R_ARM_RELATIVE:
      return Slot::Kind::kAddress;
    case elf::R_ARM_IRELATIVE:
      return Slot::Kind::kResolved;
    case elf::R_ARM_TLS_TPOFF32:
      return Slot::Kind::kThreadOffset;
    case elf::R_ARM_TLS_DTPMOD32:
      return Slot::Kind::kModule;
    case elf::R_ARM_TLS_DTPOFF32:
      return Slot::Kind::kModuleOffset;
    default:
      return Slot::Kind::kUnknown;
  }
}

/// The variables follow a control block of two words.
uint64_t thread_offset(const Segment& segment) {
  return 8 + ((segment.address - 8) & (segment.alignment - 1));
}

bool is_padding(std::string_view bytes) {
  for (uint64_t at = 0; at < bytes.size(); at += 2) {
    const uint64_t code = number_at(bytes, at, 2);
    if (code != 0xBF00 && code != 0x46C0) return false;  // nop; mov r8, r8
  }
  return true;
}

/// The PLT and some veneers are Arm code. They compute in r12 alone.
std::optional<Hop> arm_hop(std::string_view code, uint64_t address) {
  std::optional<uint32_t> r12;
  for (uint64_t at = 0; at < 16; at += 4) {
    const uint64_t one = number_at(code, at, 4);
    const uint32_t pc = address + at + 8;
    const uint32_t constant = std::rotr<uint32_t>(bits(one, 7, 0), 2 * bits(one, 11, 8));
    const uint32_t half = bits(one, 19, 16) << 12 | bits(one, 11, 0);
    if (one == 0xE51FF004) return Hop{number_at(code, at + 4, 4)};  // ldr pc, [pc, #-4]
    if (one >> 24 == 0xEA) return Hop{static_cast<uint32_t>(pc + 4 * sign_extended(one, 24))};  // b
    if (one >> 12 == 0xE28FC) {  // add r12, pc, #constant
      r12 = pc + constant;
    } else if (one >> 12 == 0xE59FC) {  // ldr r12, literal
      r12 = number_at(code, at + 8 + bits(one, 11, 0), 4);
    } else if ((one & 0xFFF0F000) == 0xE300C000) {  // movw r12
      r12 = half;
    } else if (r12 && (one & 0xFFF0F000) == 0xE340C000) {  // movt r12
      r12 = half << 16 | bits(*r12, 15, 0);
    } else if (r12 && one >> 12 == 0xE28CC) {  // add r12, r12, #constant
      *r12 += constant;
    } else if (r12 && (one == 0xE08CC00F || one == 0xE08FC00C)) {  // add r12, r12, pc
      *r12 += pc;
    } else if (r12 && (one & 0xFFDFF000) == 0xE59CF000) {  // ldr pc, [r12, #offset]
      return Hop{static_cast<uint32_t>(*r12 + bits(one, 11, 0)), true};
    } else {
      return r12 && one == 0xE12FFF1C ? std::optional(Hop{*r12}) : std::nullopt;  // bx r12
    }
  }
  return std::nullopt;
}

/// Without Thumb-2, a veneer borrows r0 and gives it back.
std::optional<Hop> narrow_hop(std::string_view code, uint64_t address) {
  const auto literal = [&](uint64_t at) {
    return number_at(
        code, narrow_destination(number_at(code, at, 2), address + at).value_or(0) - address, 4);
  };
  const uint64_t shape = number_at(code, 0, 8) & ~uint64_t{0xFF0000};
  // push {r0, r1}; ldr r0, literal; str r0, [sp, #4]; pop {r0, pc}
  if (shape == 0xBD01'9001'4800'B403) return Hop{literal(2)};
  // push {r0}; ldr r0, literal; mov r12, r0; pop {r0}
  if (shape == 0xBC01'4684'4800'B401) {
    const uint64_t last = number_at(code, 8, 2);
    if (last == 0x4760) return Hop{literal(2)};                                      // bx r12
    if (last == 0x44E7) return Hop{((address + 12 + literal(2)) & UINT32_MAX) | 1};  // add pc, r12
  }
  // push {r0, r1}; movs r0, #byte; three times lsls r0, #8 and adds r0, #byte; and as the first
  if ((number_at(code, 0, 4) & 0xFF00FFFF) != 0x2000B403 || number_at(code, 16, 4) != 0xBD019001)
    return std::nullopt;
  uint64_t to = number_at(code, 2, 1);
  for (uint64_t at = 4; at < 16; at += 4) {
    if ((number_at(code, at, 4) & 0xFF00FFFF) != 0x30000200) return std::nullopt;
    to = to << 8 | number_at(code, at + 2, 1);
  }
  return Hop{to};
}

std::optional<Hop> hop(const Image& image, uint64_t address) {
  if (address % 2 == 0) return arm_hop(image.from(address), address);
  const std::string_view code = image.from(--address);
  const uint64_t first = number_at(code, 0, 4);
  const auto to = destination(part_of(code, 0, 4), address, 4);
  if ((first & ~kWideBranch) == 0x9000F000) return Hop{(*to & UINT32_MAX) | 1};  // b.w
  if ((first & 0xF000FF7F) == 0xF000F85F)                                        // ldr pc, literal
    return Hop{number_at(image.from(*to), 0, 4)};
  if ((first & 0xFFFF) == 0x4778 && address % 4 == 0) return Hop{address + 4};  // bx pc
  // movw r12; movt r12
  const uint64_t second = number_at(code, 4, 4);
  if ((first & ~kMoveWide) != 0x0C00F240 || (second & ~kMoveWide) != 0x0C00F2C0)
    return narrow_hop(code, address);
  uint32_t r12 = moved_constant(second) << 16 | moved_constant(first);
  uint64_t at = 8;
  if (number_at(code, at, 2) == 0x44FC) {  // add r12, pc
    r12 += address + at + 4;
    at += 2;
  }
  if (number_at(code, at, 2) == 0x4760) return Hop{r12};            // bx r12
  if (number_at(code, at, 4) == 0xF000F8DC) return Hop{r12, true};  // ldr pc, [r12]
  return std::nullopt;
}

std::optional<Dispatch> dispatch(std::string_view code, uint64_t address) {
  const uint64_t end = address + code.size();
  if (const uint64_t one = number_at(code, 0, 4); (one & 0xFFE0FFF0) == 0xF000E8D0) {  // tbb, tbh
    return Dispatch{.table = bits(one, 3, 0) == 15 ? std::optional(end) : std::nullopt,
                    .origin = end,
                    .entry_size = bits(one, 20, 20) != 0 ? 2U : 1U};
  }
  // Without Thumb-2: [add index, pc;] ldrb or ldrh; lsls index, #1; add pc, index
  if (code.size() < 6 || (number_at(code, code.size() - 2, 2) & 0xFF87) != 0x4487)
    return std::nullopt;
  const uint64_t load = number_at(code, code.size() - 6, 2);
  Dispatch result{.origin = end + 2};
  if (load >> 11 == 0x0F || load >> 9 == 0x2E) result.entry_size = 1;
  if (load >> 11 == 0x11 || load >> 9 == 0x2D) result.entry_size = 2;
  if ((number_at(code, code.size() - 8, 2) & 0xFFF8) == 0x4478)
    result.table = end - 4 + result.entry_size * bits(load, 10, 6);
  return result;
}

}  // namespace

const InstructionSet kThumb{
    .code_bit = 1,
    .copy_relocation = elf::R_ARM_COPY,
    .addend = addend,
    .addend_bias = [](uint32_t, uint64_t) { return std::optional<int64_t>(0); },
    .follow = follow,
    .slot_kind = slot_kind,
    .thread_offset = thread_offset,
    .destination = destination,
    .is_padding = is_padding,
    .hop = hop,
    .dispatch = dispatch};

}  // namespace optswarm::bytes
