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

}  // namespace

bool keeps_global_pointer(std::string_view linked) {
  const auto file = llvm::expectedToStdOptional(
      llvm::object::ObjectFile::createELFObjectFile(llvm::MemoryBufferRef(linked, "linked")));
  const std::optional<uint64_t> pointer = file ? pointer_in(**file) : std::nullopt;
  if (!pointer) return false;
  const Code code(*file.value());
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
