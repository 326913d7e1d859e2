// x86-64, after its psABI and "ELF Handling For Thread-Local Storage". The linker may replace an
// instruction here, but never moves one.

#include <array>

#include "check/bytes/instruction_set.h"

namespace optswarm::bytes {
namespace {

using Form = Reference::Form;
using namespace std::string_view_literals;

/// mov %fs:0, %rax
constexpr std::string_view kLoadThreadPointer = "\x64\x48\x8B\x04\x25\0\0\0\0"sv;
constexpr uint64_t kRexW = 8;
constexpr uint64_t kRexR = 4;
constexpr uint64_t kRexB = 1;

bool is_rip_relative(uint64_t modrm) { return (modrm & 0xC7) == 5; }

/// The three bytes before an operand.
struct Head {
  uint64_t rex;
  uint64_t opcode;
  uint64_t modrm;
  bool operator==(const Head&) const = default;
};

Head head_of(uint64_t bytes) {
  return {bits(bytes, 7, 0), bits(bytes, 15, 8), bits(bytes, 23, 16)};
}

/// The instruction that takes a constant where `was` takes a word of memory.
std::optional<Head> with_constant(const Head& was) {
  const uint64_t rex = (was.rex & ~(kRexR | kRexB)) | ((was.rex & kRexR) != 0 ? kRexB : 0);
  const uint64_t modrm = 0xC0 | bits(was.modrm, 5, 3);
  if (was.opcode == 0x8B) return Head{rex, 0xC7, modrm};                              // mov
  if (was.opcode == 0x85) return Head{rex, 0xF7, modrm};                              // test
  if ((was.opcode & 0xC7) == 3) return Head{rex, 0x81, modrm | (was.opcode & 0x38)};  // add ... cmp
  return std::nullopt;
}

/// The operand is the address itself now, and so lacks the addend that led to the slot.
void refer_directly(Walk& walk, Relocation one, Form form, uint64_t value) {
  one.addend += 4;
  walk.refer(one, form, value);
}

void follow_table_load(Walk& walk, const Relocation& one) {
  const uint64_t at = one.offset;
  const uint64_t size = one.type == elf::R_X86_64_REX_GOTPCRELX ? 3 : 2;
  const auto head = [&](uint64_t bytes) { return head_of(bytes << 8 * (3 - size)); };
  const Head was = head(walk.was(at - size, size));
  const Head now = head(walk.now(at - size, size));
  if (was == now) {
    walk.refer_to_slot(one, Form::kAddressSlot, walk.relative_field(at, 4));
    return;
  }
  walk.take(at - size, size + 4, size + 4);
  const uint64_t operand = walk.now(at, 4);
  const uint64_t end = walk.address_of(at) + 4;
  const bool is_call = was.opcode == 0xFF && was.modrm == 0x15;
  const bool is_jump = was.opcode == 0xFF && was.modrm == 0x25;
  if ((was.opcode == 0x8B && now == Head{was.rex, 0x8D, was.modrm}) ||  // lea
      (is_call && now == Head{was.rex, 0x67, 0xE8}))
    return refer_directly(walk, one, Form::kAddress, end + sign_extended(operand, 32));
  if (is_jump && now.rex == was.rex && now.opcode == 0xE9 && operand >> 24 == 0x90) {
    return refer_directly(walk, one, Form::kAddress,
                          end - 1 + sign_extended(walk.now(at - 1, 4), 32));
  }
  const auto constant = with_constant(was);
  if (!constant) return walk.unknown(one);
  // A move to the lower half of a register clears the upper one.
  const Head narrow{constant->rex & ~kRexW, 0xC7, constant->modrm};
  if (now != constant && (was.opcode != 0x8B || now != narrow)) return walk.unknown(one);
  refer_directly(walk, one, Form::kAddress,
                 (now.rex & kRexW) != 0 ? sign_extended(operand, 32) : operand);
}

void follow_initial_exec(Walk& walk, const Relocation& one, Form unchanged) {
  const uint64_t at = one.offset;
  const Head was = head_of(walk.was(at - 3, 3));
  const Head now = head_of(walk.now(at - 3, 3));
  if (was == now) {
    walk.refer_to_slot(one, unchanged, walk.relative_field(at, 4));
    return;
  }
  walk.take(at - 3, 3, 3);
  const bool is_descriptor = unchanged == Form::kDescriptorSlots;
  const Head load{was.rex, is_descriptor ? 0x8B : was.opcode, was.modrm};
  if (is_descriptor && now == load) {
    walk.refer_to_slot(one, Form::kThreadOffsetSlot, walk.relative_field(at, 4));
    return;
  }
  const uint64_t target = bits(was.modrm, 5, 3);
  const Head lea{was.rex | ((was.rex & kRexR) != 0 ? kRexB : 0), 0x8D, 0x80 | target << 3 | target};
  if (now != with_constant(load) && (was.opcode != 0x03 || now != lea)) walk.unknown(one);
  refer_directly(walk, one, Form::kThreadOffset, sign_extended(walk.field(at, 4), 32));
}

/// Returns whether the call of `__tls_get_addr` that follows is gone.
bool follow_general_dynamic(Walk& walk, const Relocation& one) {
  const uint64_t at = one.offset;
  if (!walk.linked_from(at - 4).starts_with(kLoadThreadPointer)) {
    walk.refer_to_slot(one, Form::kVariableSlots, walk.relative_field(at, 4));
    return false;
  }
  walk.take(at - 4, 12, 12);
  const Head next = head_of(walk.now(at + 5, 3));
  if (next == Head{0x48, 0x8D, 0x80}) {  // lea offset(%rax), %rax
    refer_directly(walk, one, Form::kThreadOffset, sign_extended(walk.field(at + 8, 4), 32));
  } else if (next == Head{0x48, 0x03, 0x05}) {  // add slot(%rip), %rax
    walk.refer_to_slot(one, Form::kThreadOffsetSlot, walk.relative_field(at + 8, 4));
  } else {
    walk.unknown(one);
  }
  return true;
}

/// In an executable it gives the thread pointer, and the offsets that follow count from that.
bool follow_local_dynamic(Walk& walk, const Relocation& one) {
  const uint64_t at = one.offset;
  if (walk.image().is_library()) {
    walk.refer_to_slot(one, Form::kModuleSlots, walk.relative_field(at, 4));
    return false;
  }
  const uint64_t size = walk.was(at + 4, 1) == 0xE8 ? 12 : 13;
  walk.take(at - 3, size, size);
  const std::string prefixes(size - kLoadThreadPointer.size(), '\x66');
  if (!walk.linked_from(at - 3).starts_with(prefixes + std::string(kLoadThreadPointer)))
    walk.unknown(one);
  return true;
}

/// The call goes just where the descriptor does, which is in every executable.
void follow_descriptor_call(Walk& walk, const Relocation& one) {
  if (walk.image().is_library()) return;
  if (walk.field(one.offset, 2) != 0x9066) walk.unknown(one);
}

/// Returns whether that has dealt with the next relocation too.
bool follow_one(Walk& walk, const Relocation& one) {
  const uint64_t at = one.offset;
  const auto signed_field = [&] { return sign_extended(walk.field(at, 4), 32); };
  const Form in_module = walk.image().is_library() ? Form::kModuleOffset : Form::kThreadOffset;
  switch (one.type) {
    case elf::R_X86_64_64:
      walk.pointer(one);
      break;
    case elf::R_X86_64_32:
      walk.refer(one, Form::kAddress, walk.field(at, 4));
      break;
    case elf::R_X86_64_32S:
      walk.refer(one, Form::kAddress, signed_field());
      break;
    case elf::R_X86_64_PC32:
    case elf::R_X86_64_GOTPC32:
      walk.refer(one, Form::kAddress, walk.relative_field(at, 4));
      break;
    case elf::R_X86_64_PLT32:
      walk.refer(one, Form::kCall, walk.relative_field(at, 4));
      break;
    case elf::R_X86_64_PC64:
    case elf::R_X86_64_GOTPC64:
      walk.refer(one, Form::kAddress, walk.relative_field(at, 8));
      break;
    case elf::R_X86_64_GOTOFF64:
    case elf::R_X86_64_PLTOFF64:
      walk.refer(one, Form::kAddress, walk.image().offset_table() + walk.field(at, 8));
      break;
    case elf::R_X86_64_GOT64:
      walk.refer_to_slot(one, Form::kAddressSlot, walk.image().offset_table() + walk.field(at, 8));
      break;
    case elf::R_X86_64_GOTPCREL:
    case elf::R_X86_64_GOTPCRELX:
    case elf::R_X86_64_REX_GOTPCRELX:
      follow_table_load(walk, one);
      break;
    case elf::R_X86_64_TPOFF32:
      walk.refer(one, Form::kThreadOffset, signed_field());
      break;
    case elf::R_X86_64_DTPOFF32:
      walk.refer(one, in_module, signed_field());
      break;
    case elf::R_X86_64_GOTTPOFF:
      follow_initial_exec(walk, one, Form::kThreadOffsetSlot);
      break;
    case elf::R_X86_64_GOTPC32_TLSDESC:
      follow_initial_exec(walk, one, Form::kDescriptorSlots);
      break;
    case elf::R_X86_64_TLSDESC_CALL:
      follow_descriptor_call(walk, one);
      break;
    case elf::R_X86_64_TLSGD:
      return follow_general_dynamic(walk, one);
    case elf::R_X86_64_TLSLD:
      return follow_local_dynamic(walk, one);
    default:
      walk.unknown(one);
  }
  return false;
}

void follow(Walk& walk, std::span<const Relocation> relocations) {
  for (size_t i = 0; i < relocations.size(); ++i) {
    if (follow_one(walk, relocations[i])) ++i;
  }
}

/// The processor counts from the instruction's end, and a relocation from its own place.
std::optional<int64_t> addend_bias(uint32_t type, uint64_t bytes_left) {
  switch (type) {
    case elf::R_X86_64_PC32:
    case elf::R_X86_64_PLT32:
    case elf::R_X86_64_GOTPC32:
    case elf::R_X86_64_GOTPCREL:
    case elf::R_X86_64_GOTPCRELX:
    case elf::R_X86_64_REX_GOTPCRELX:
    case elf::R_X86_64_GOTTPOFF:
      return bytes_left;
    // One instruction of the machine IR stands for the call that follows too.
    case elf::R_X86_64_TLSGD:
    case elf::R_X86_64_TLSLD:
    case elf::R_X86_64_GOTPC32_TLSDESC:
      return 4;
    default:
      return 0;
  }
}

Slot::Kind slot_kind(uint32_t type) {
  switch (type) {
    case elf::R_X86_64_64:
    case elf::R_X86_64_GLOB_DAT:
    case elf::R_X86_64_JUMP_SLOT:
    case elf::R_X86_64_RELATIVE:
      return Slot::Kind::kAddress;
    case elf::R_X86_64_IRELATIVE:
      return Slot::Kind::kResolved;
    case elf::R_X86_64_TPOFF64:
      return Slot::Kind::kThreadOffset;
    case elf::R_X86_64_DTPMOD64:
      return Slot::Kind::kModule;
    case elf::R_X86_64_DTPOFF64:
      return Slot::Kind::kModuleOffset;
    case elf::R_X86_64_TLSDESC:
      return Slot::Kind::kDescriptor;
    default:
      return Slot::Kind::kUnknown;
  }
}

/// The variables end at the thread pointer.
uint64_t thread_offset(const Segment& segment) {
  return -segment.size - (-(segment.address + segment.size) & (segment.alignment - 1));
}

std::optional<uint64_t> destination(std::string_view instruction, uint64_t address,
                                    uint32_t /*word*/) {
  const uint64_t end = address + instruction.size();
  // Segment prefixes serve as hints and as padding.
  const std::string_view code = part_of(instruction, instruction.find_first_not_of("\x2E\x3E"));
  const uint64_t first = number_at(code, 0, 1);
  const uint64_t second = number_at(code, 1, 1);
  if (code.size() == 2 && (first == 0xEB || first == 0xE3 || first >> 4 == 7))
    return end + sign_extended(second, 8);
  const bool is_far = (code.size() == 5 && (first == 0xE8 || first == 0xE9)) ||
                      (code.size() == 6 && first == 0x0F && second >> 4 == 8) ||         // jcc
                      (code.size() == 6 && first == 0xC7 && second == 0xF8) ||           // xbegin
                      (code.size() == 6 && first == 0x8D && is_rip_relative(second)) ||  // lea
                      (code.size() == 7 && first >> 4 == 4 && second == 0x8D &&
                       is_rip_relative(number_at(code, 2, 1)));
  if (!is_far) return std::nullopt;
  return end + sign_extended(number_at(code, code.size() - 4, 4), 32);
}

bool is_padding(std::string_view bytes) {
  static constexpr std::array kNops{"\x90"sv,
                                    "\x0F\x1F\x00"sv,
                                    "\x0F\x1F\x40\x00"sv,
                                    "\x0F\x1F\x44\x00\x00"sv,
                                    "\x0F\x1F\x80\x00\x00\x00\x00"sv,
                                    "\x0F\x1F\x84\x00\x00\x00\x00\x00"sv};
  while (!bytes.empty()) {
    bytes = part_of(bytes, bytes.find_first_not_of("\x66\x2E"));
    const auto* nop =
        std::ranges::find_if(kNops, [&](std::string_view one) { return bytes.starts_with(one); });
    if (nop == kNops.end()) return false;
    bytes.remove_prefix(nop->size());
  }
  return true;
}

/// An entry of the PLT: [endbr64;] [bnd] jmp *slot(%rip).
std::optional<Hop> hop(const Image& image, uint64_t address) {
  const std::string_view code = image.from(address);
  if (code.starts_with('\xE9')) return Hop{address + 5 + sign_extended(number_at(code, 1, 4), 32)};
  uint64_t at = code.starts_with("\xF3\x0F\x1E\xFA") ? 4 : 0;
  if (number_at(code, at, 1) == 0xF2) ++at;
  if (number_at(code, at, 2) != 0x25FF) return std::nullopt;
  return Hop{address + at + 6 + sign_extended(number_at(code, at + 2, 4), 32), true};
}

}  // namespace

const InstructionSet kX86{
    .copy_relocation = elf::R_X86_64_COPY,
    .addend = [](const Relocation& relocation, std::string_view) { return relocation.addend; },
    .addend_bias = addend_bias,
    .follow = follow,
    .slot_kind = slot_kind,
    .thread_offset = thread_offset,
    .destination = destination,
    .is_padding = is_padding,
    .hop = hop,
    .dispatch = nullptr};

}  // namespace optswarm::bytes
