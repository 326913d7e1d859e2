// A little-endian ELF file as plain data. All views are into the file's bytes.
#pragma once

#include <llvm/BinaryFormat/ELF.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace optswarm::bytes {

namespace elf = llvm::ELF;

/// The little-endian number of `size` bytes at `offset`. Bytes beyond the end count as zero.
inline uint64_t number_at(std::string_view bytes, uint64_t offset, uint64_t size) {
  uint64_t number = 0;
  for (uint64_t i = 0; i < std::min<uint64_t>(size, 8) && offset < bytes.size(); ++i, ++offset)
    number |= uint64_t{static_cast<uint8_t>(bytes[offset])} << (8 * i);
  return number;
}

/// Like `substr`, but empty beyond the end.
inline std::string_view part_of(std::string_view bytes, uint64_t offset,
                                uint64_t size = UINT64_MAX) {
  return bytes.substr(std::min<uint64_t>(offset, bytes.size()), size);
}

constexpr uint64_t low_bits(uint64_t count) {
  return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1;
}

/// The bits from `low` to `high`, both included.
constexpr uint64_t bits(uint64_t word, int high, int low) {
  return (word >> low) & low_bits(high - low + 1);
}

constexpr int64_t sign_extended(uint64_t number, uint64_t width) {
  return static_cast<int64_t>(number << (64 - width)) >> (64 - width);
}

/// Reads a ULEB128 number, and moves `offset` past it.
uint64_t take_uleb(std::string_view bytes, uint64_t& offset);

struct Relocation {
  uint64_t offset = 0;
  uint32_t type = 0;
  uint32_t symbol = 0;
  int64_t addend = 0;
};

struct Section {
  std::string_view name;
  uint32_t type = 0;
  uint64_t flags = 0;
  uint64_t address = 0;
  uint64_t size = 0;
  uint32_t link = 0;
  uint32_t info = 0;
  uint64_t alignment = 0;
  uint64_t entry_size = 0;
  /// Empty if the file does not store it.
  std::string_view bytes{};
  /// In an object, those that apply to it, by offset. In a linked file, those that it lists for
  /// the loader.
  std::vector<Relocation> relocations{};

  [[nodiscard]] bool has(uint64_t flag) const { return (flags & flag) != 0; }
};

struct Symbol {
  std::string_view name;
  uint64_t value = 0;
  /// Zero if it is undefined, absolute or common.
  uint32_t section = 0;
  uint8_t type = 0;
  uint8_t binding = 0;
  bool is_absolute = false;
  bool is_hidden = false;
};

struct Segment {
  uint32_t type = 0;
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t alignment = 0;
};

struct Elf {
  /// Throws Error if it is not such a file, or is damaged. Every index in the result is valid.
  static Elf read(std::string_view file);

  uint16_t type = 0;
  uint16_t machine = 0;
  /// Of an address, in bytes.
  uint32_t word = 0;
  std::vector<Section> sections;
  std::vector<Segment> segments;
  std::vector<Symbol> symbols;
  std::vector<Symbol> dynamic_symbols;
};

}  // namespace optswarm::bytes
