// The symbols of one ELF file, with what the comparison of two compilers needs of their sections.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace optswarm::gcc {

struct ObjectSymbol {
  std::string name;
  bool is_defined = false;
  bool is_local = false;
  bool is_weak = false;
  bool is_function = false;
  /// The linker keeps one of the copies that several units have, as of C++'s inline functions.
  bool is_in_group = false;
  uint8_t type = 0;
  uint8_t visibility = 0;
  uint64_t size = 0;
  /// Without a section, the rest is zero.
  std::string section{};
  uint64_t section_index = 0;
  uint32_t section_type = 0;
  uint64_t section_flags = 0;
  uint64_t section_alignment = 0;
  /// In an object it is the offset in its section.
  uint64_t value = 0;
};

struct ObjectSymbols {
  /// Those of a shared library are its dynamic ones. Throws Error if it is no ELF file.
  static ObjectSymbols of(std::string_view file);

  /// Null if there is none.
  [[nodiscard]] const ObjectSymbol* find(std::string_view name) const;
  /// The one definition that has this name, perhaps with another number after it; or null.
  [[nodiscard]] const ObjectSymbol* find_like(std::string_view name) const;

  /// By name.
  std::vector<ObjectSymbol> symbols;
  std::set<std::string> sections;
  /// Of code and data, without tables for unwinding.
  uint64_t stored_bytes = 0;
};

/// The names that an ELF file's loader can see.
std::vector<std::string> dynamic_symbols(std::string_view file);

}  // namespace optswarm::gcc
