#include "compiler/link/global_pointer.h"

#include <llvm/Object/ELFObjectFile.h>

#include "check/emulator/riscv.h"

namespace optswarm {
namespace {

using emulator::Instruction;
using emulator::riscv::kGp;

constexpr int kMostSteps = 64;
constexpr uint32_t kAuipcGp = 0x197;
constexpr uint32_t kAddiGpGp = 0x18193;
/// From `gp` to the first byte above it that an offset cannot reach.
constexpr uint64_t kReach = 0x800;
/// Of `long double`, for a variable that only the linker script defines.
constexpr uint64_t kLeastAlignment = 16;

/// The low 12 bits of an address that this load, store or `addi` may add to those of a `lui`.
std::optional<uint32_t> low_part_in(uint32_t word) {
  using emulator::field;
  if (field(word, 19, 15) == 0 || field(word, 19, 15) == kGp) return std::nullopt;
  const uint32_t opcode = field(word, 6, 0);
  if (opcode == 0x03 || opcode == 0x07 || (opcode == 0x13 && field(word, 14, 12) == 0))
    return field(word, 31, 20);
  if (opcode == 0x23 || opcode == 0x27) return field(word, 31, 25) << 5 | field(word, 11, 7);
  return std::nullopt;
}

class Code {
 public:
  explicit Code(const llvm::object::ObjectFile& file)
      : isa_(file.getBytesInAddress() == 8 ? emulator::Isa::kRiscv64 : emulator::Isa::kRiscv32) {
    for (const llvm::object::SectionRef& section : file.sections()) {
      const auto bytes = llvm::expectedToStdOptional(section.getContents());
      if (section.isText() && bytes) sections_.emplace_back(section.getAddress(), *bytes);
    }
  }

  [[nodiscard]] Instruction at(uint64_t address) const {
    return emulator::decode(isa_, address, word_at(address));
  }

  /// Whether `auipc` and `addi` here give gp that value.
  [[nodiscard]] bool sets(uint64_t address, uint64_t pointer) const {
    const uint32_t upper = word_at(address);
    const uint32_t lower = word_at(address + 4);
    const uint64_t value =
        address + emulator::signed_of(upper & ~0xFFFU, 32) + emulator::signed_of(lower >> 20, 12);
    return (upper & 0xFFF) == kAuipcGp && (lower & 0xFFFFF) == kAddiGpGp &&
           ((value ^ pointer) & emulator::low_bits(emulator::word_bits(isa_))) == 0;
  }

  [[nodiscard]] bool only_ever_sets(uint64_t pointer) const {
    for (const auto& [start, bytes] : sections_) {
      for (uint64_t address = start; address < start + bytes.size();) {
        const uint32_t word = word_at(address);
        const bool names_it = emulator::field(word, 11, 7) == kGp;
        const bool is_setting = names_it && sets(address, pointer);
        if (names_it && !is_setting && emulator::bit(at(address).writes, kGp)) return false;
        address += is_setting ? 8 : ((word & 3) == 3 ? 4 : 2);
      }
    }
    return true;
  }

  /// Whether an instruction may end an address among the `count` from `first` on.
  [[nodiscard]] bool may_address(uint64_t first, uint64_t count) const {
    for (const auto& [start, bytes] : sections_) {
      for (uint64_t address = start; count != 0 && address < start + bytes.size(); address += 2) {
        const std::optional<uint32_t> low = low_part_in(word_at(address));
        if (low && ((*low - first) & 0xFFF) < count) return true;
      }
    }
    return false;
  }

 private:
  [[nodiscard]] uint32_t word_at(uint64_t address) const {
    std::array<char, 4> word{};
    for (const auto& [start, bytes] : sections_) {
      if (address - start < bytes.size())
        llvm::copy(bytes.substr(address - start, word.size()), word.begin());
    }
    return llvm::support::endian::read32le(word.data());
  }

  emulator::Isa isa_;
  std::vector<std::pair<uint64_t, llvm::StringRef>> sections_;
};

std::optional<uint64_t> pointer_in(const llvm::object::ObjectFile& file) {
  for (const llvm::object::SymbolRef& symbol : file.symbols()) {
    if (llvm::expectedToStdOptional(symbol.getName()) == "__global_pointer$")
      return llvm::expectedToStdOptional(symbol.getValue());
  }
  return std::nullopt;
}

/// The parts of an aligned variable share one `lui`. lld drops that if gp reaches the first part,
/// and leaves a part beyond gp's reach with a base that nothing sets.
bool may_split_variable(const llvm::object::ObjectFile& file, const Code& code, uint64_t pointer) {
  const uint64_t edge = pointer + kReach;
  uint64_t alignment = kLeastAlignment;
  for (const llvm::object::SectionRef& section : file.sections()) {
    if (edge - section.getAddress() < section.getSize())
      alignment = std::max(alignment, section.getAlignment().value());
  }
  return code.may_address(edge, llvm::alignTo(edge, alignment) - edge);
}

/// Its loader may run its code before its entry.
bool is_dynamic(const llvm::object::ObjectFile& file) {
  return llvm::any_of(file.sections(), [](const llvm::object::ELFSectionRef& section) {
    return section.getType() == llvm::ELF::SHT_DYNAMIC;
  });
}

}  // namespace

bool keeps_global_pointer(std::string_view linked) {
  const auto file = llvm::expectedToStdOptional(
      llvm::object::ObjectFile::createELFObjectFile(llvm::MemoryBufferRef(linked, "linked")));
  const std::optional<uint64_t> pointer = file ? pointer_in(**file) : std::nullopt;
  if (!pointer || is_dynamic(*file.value())) return false;
  const Code code(*file.value());
  if (may_split_variable(*file.value(), code, *pointer)) return false;
  uint64_t address = llvm::cantFail(file.value()->getStartAddress());
  for (int step = 0; step < kMostSteps; ++step) {
    if (code.sets(address, *pointer)) return code.only_ever_sets(*pointer);
    const Instruction one = code.at(address);
    const bool jumps = one.flow == Instruction::Flow::kJump && !one.conditional && one.target != 0;
    if ((!jumps && one.flow != Instruction::Flow::kNext) || emulator::bit(one.reads, kGp))
      return false;
    address = jumps ? one.target : address + one.size;
  }
  return false;
}

}  // namespace optswarm
