#include "check/bytes/aarch64.h"

namespace optswarm::bytes {
namespace aarch64 {

std::optional<uint64_t> destination(uint64_t code, uint64_t address) {
  if ((code & 0x7C000000) == 0x14000000) return address + 4 * sign_extended(code, 26);  // b, bl
  if ((code & 0x7E000000) == 0x36000000)                                                // tbz
    return address + 4 * sign_extended(code >> 5, 14);
  // b.cond, cbz, and ldr from a literal
  if ((code & 0xFF000000) == 0x54000000 || (code & 0x7E000000) == 0x34000000 ||
      (code & 0x3B000000) == 0x18000000)
    return address + 4 * sign_extended(code >> 5, 19);
  if ((code & 0x7E000000) == 0x74000000)  // cb<cond>
    return address + 4 * sign_extended(code >> 5, 9);
  if ((code & 0x9F000000) == kAdr) return address + distance_in(code);
  return std::nullopt;
}

namespace {

constexpr uint64_t kLandingPad = 0xD503245F;    // bti c
constexpr uint64_t kAuthenticate = 0xD503219F;  // autia1716

Slot::Kind slot_kind(uint32_t type) {
  switch (type) {
    case elf::R_AARCH64_ABS64:
    case elf::R_AARCH64_GLOB_DAT:
    case elf::R_AARCH64_JUMP_SLOT:
    case elf::R_AARCH64_RELATIVE:
      return Slot::Kind::kAddress;
    case elf::R_AARCH64_IRELATIVE:
      return Slot::Kind::kResolved;
    case elf::R_AARCH64_TLS_TPREL64:
      return Slot::Kind::kThreadOffset;
    case elf::R_AARCH64_TLSDESC:
      return Slot::Kind::kDescriptor;
    default:
      return Slot::Kind::kUnknown;
  }
}

/// The variables follow a control block of two words.
uint64_t thread_offset(const Segment& segment) {
  return 16 + ((segment.address - 16) & (segment.alignment - 1));
}

bool is_padding(std::string_view bytes) {
  for (uint64_t at = 0; at < bytes.size(); at += 4) {
    if (number_at(bytes, at, 4) != kNop) return false;
  }
  return true;
}

/// Veneers and the PLT compute in x16 and x17 alone.
std::optional<Hop> hop(const Image& image, uint64_t address) {
  if (number_at(image.from(address), 0, 4) == kLandingPad) address += 4;
  const std::string_view code = image.from(address);
  const auto at = [&](uint64_t index) { return number_at(code, 4 * index, 4); };
  const auto literal = [&] { return number_at(image.from(*destination(at(0), address)), 0, 8); };
  const uint64_t by_x16 = with(kJumpToRegister, 0, 16);
  if ((at(0) & ~kJump) == 0x14000000) return Hop{*destination(at(0), address)};
  if ((at(0) & ~kBranch) == with(kLoadLiteral, 16)) {
    if (at(1) == by_x16) return Hop{literal()};
    // adr x17, .; add x16, x16, x17
    if (at(1) == with(kAdr, 17) && at(2) == 0x8B110210 && at(3) == by_x16)
      return Hop{literal() + address + 4};
    return std::nullopt;
  }
  if ((at(0) & ~kDistance) != with(kAdrp, 16)) return std::nullopt;
  const uint64_t page = page_of(at(0), address);
  const auto adds = [&](uint64_t index) { return (at(index) & ~kOffset) == with(kAdd, 16, 16); };
  if (adds(1) && at(2) == by_x16) return Hop{page + offset_in(at(1))};
  if ((at(1) & ~kOffset) == with(kLoad, 17, 16) && adds(2) &&
      offset_in(at(2)) == 8 * offset_in(at(1)) &&
      at(at(3) == kAuthenticate ? 4 : 3) == with(kJumpToRegister, 0, 17))
    return Hop{page + offset_in(at(2)), true};
  return std::nullopt;
}

/// adr to, origin; ldrb, ldrh or ldrsw entry, [table, index]; add to, to, entry
std::optional<Dispatch> dispatch(std::string_view code, uint64_t address) {
  const uint64_t origin = number_at(code, 0, 4);
  const uint64_t load = number_at(code, 4, 4);
  Dispatch result{.origin = address + distance_in(origin)};
  const uint64_t shape = load & 0xFFE0FC00;
  if (shape == 0x38606800) result.entry_size = 1;
  if (shape == 0x78607800) result.entry_size = 2;
  if (shape == 0xB8A07800) result.entry_size = 4;
  const uint64_t shift = result.entry_size == 4 ? 0 : 2;
  const uint64_t sum = with(0x8B000000 | rd(load) << 16 | shift << 10, rd(origin), rd(origin));
  if (code.size() != 12 || (origin & 0x9F000000) != kAdr || number_at(code, 8, 4) != sum)
    return std::nullopt;
  return result;
}

}  // namespace
}  // namespace aarch64

const InstructionSet kAArch64{
    .copy_relocation = elf::R_AARCH64_COPY,
    .addend = [](const Relocation& relocation, std::string_view) { return relocation.addend; },
    .addend_bias = [](uint32_t, uint64_t) { return std::optional<int64_t>(0); },
    .follow = aarch64::follow,
    .slot_kind = aarch64::slot_kind,
    .thread_offset = aarch64::thread_offset,
    .destination =
        [](std::string_view bytes, uint64_t address, uint32_t) {
          return bytes.size() == 4 ? aarch64::destination(number_at(bytes, 0, 4), address)
                                   : std::nullopt;
        },
    .is_padding = aarch64::is_padding,
    .hop = aarch64::hop,
    .dispatch = aarch64::dispatch};

}  // namespace optswarm::bytes
