#include "check/bytes/riscv.h"

namespace optswarm::bytes {
namespace riscv {

std::optional<int64_t> distance(uint64_t code, uint32_t word) {
  const auto at = [&](int high, int low, int to) { return bits(code, high, low) << to; };
  if (opcode(code) == kJal)
    return sign_extended(at(31, 31, 20) | at(30, 21, 1) | at(20, 20, 11) | at(19, 12, 12), 21);
  if (opcode(code) == kBranch)
    return sign_extended(at(31, 31, 12) | at(30, 25, 5) | at(11, 8, 1) | at(7, 7, 11), 13);
  if (is_short_jump(code) || is_short_call(code, word)) {
    return sign_extended(at(12, 12, 11) | at(11, 11, 4) | at(10, 9, 8) | at(8, 8, 10) |
                             at(7, 7, 6) | at(6, 6, 7) | at(5, 3, 1) | at(2, 2, 5),
                         12);
  }
  if ((code & 0xC003) == 0xC001) {  // c.beqz, c.bnez
    return sign_extended(at(12, 12, 8) | at(11, 10, 3) | at(6, 5, 6) | at(4, 3, 1) | at(2, 2, 5),
                         9);
  }
  return std::nullopt;
}

bool is_padding(std::string_view bytes) {
  for (uint64_t at = 0; at < bytes.size();) {
    const uint64_t size = length(number_at(bytes, at, 2));
    if (number_at(bytes, at, size) != (size == 2 ? 0x0001 : 0x0013)) return false;
    at += size;
  }
  return true;
}

namespace {

std::optional<uint64_t> destination(std::string_view instruction, uint64_t address, uint32_t word) {
  const uint64_t first = number_at(instruction, 0, 4);
  const uint64_t size = length(first);
  const auto near = distance(first, word);
  if (instruction.size() == size) return near ? std::optional(address + *near) : std::nullopt;
  if (instruction.size() != size + 4) return std::nullopt;
  const uint64_t second = number_at(instruction, size, 4);
  if (opcode(first) == kAuipc && opcode(second) == kJalr && rs1(second) == rd(first))
    return address + upper(first) + load_offset(second);
  // A branch that does not reach becomes the opposite one, over a jump.
  if (near == std::ssize(instruction) && opcode(second) == kJal && rd(second) == 0)
    return address + size + *distance(second, word);
  return std::nullopt;
}

std::optional<int64_t> addend_bias(uint32_t type, uint64_t /*bytes_left*/) {
  if (type == elf::R_RISCV_RELAX || type == elf::R_RISCV_ALIGN) return std::nullopt;
  return 0;
}

Slot::Kind slot_kind(uint32_t type) {
  switch (type) {
    case elf::R_RISCV_32:
    case elf::R_RISCV_64:
    case elf::R_RISCV_JUMP_SLOT:
    case elf::R_RISCV_RELATIVE:
      return Slot::Kind::kAddress;
    case elf::R_RISCV_IRELATIVE:
      return Slot::Kind::kResolved;
    case elf::R_RISCV_TLS_TPREL32:
    case elf::R_RISCV_TLS_TPREL64:
      return Slot::Kind::kThreadOffset;
    case elf::R_RISCV_TLS_DTPMOD32:
    case elf::R_RISCV_TLS_DTPMOD64:
      return Slot::Kind::kModule;
    case elf::R_RISCV_TLS_DTPREL32:
    case elf::R_RISCV_TLS_DTPREL64:
      return Slot::Kind::kModuleOffset;
    default:
      return Slot::Kind::kUnknown;
  }
}

/// An entry of the PLT: auipc t3; a load of t3 from t3; jalr t1, t3.
std::optional<Hop> hop(const Image& image, uint64_t address) {
  const std::string_view code = image.from(address);
  const uint64_t high = number_at(code, 0, 4);
  const uint64_t load = number_at(code, 4, 4);
  if ((high & ~kUpper) != 0xE17 ||
      (load & ~kLoadOffset) != (image.file().word == 8 ? 0xE3E03 : 0xE2E03) ||
      number_at(code, 8, 4) != 0xE0367)
    return std::nullopt;
  return Hop{(address + upper(high) + load_offset(load)) & image.address_mask(), true};
}

}  // namespace
}  // namespace riscv

const InstructionSet kRiscV{
    .copy_relocation = elf::R_RISCV_COPY,
    .module_bias = 0x800,
    .addend = [](const Relocation& relocation, std::string_view) { return relocation.addend; },
    .addend_bias = riscv::addend_bias,
    .follow = riscv::follow,
    .slot_kind = riscv::slot_kind,
    .thread_offset = [](const Segment& one) { return one.address & (one.alignment - 1); },
    .destination = riscv::destination,
    .is_padding = riscv::is_padding,
    .hop = riscv::hop,
    .dispatch = nullptr};

}  // namespace optswarm::bytes
