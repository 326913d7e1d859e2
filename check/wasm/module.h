// A linked WebAssembly module: its types and functions, and the rest as bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace optswarm::wasm {

/// A byte for each value, as the binary format has it.
using Types = std::string;
inline constexpr char kI32 = 0x7f;
inline constexpr char kI64 = 0x7e;
inline constexpr char kF32 = 0x7d;
inline constexpr char kF64 = 0x7c;

struct Signature {
  Types parameters;
  Types results;
  bool operator==(const Signature&) const = default;
};

struct Function {
  uint32_t type = 0;
  /// Those that follow the parameters.
  Types locals;
  /// With its last `end`.
  std::string code;
};

struct Section {
  uint8_t kind = 0;
  /// Empty for the sections of types, functions and code.
  std::string content;
  bool operator==(const Section&) const = default;
};

struct Module {
  /// Throws Error if `file` is damaged, has 64-bit addresses or the types of garbage collection, or
  /// has a section that would be wrong once code has moved, such as debug information.
  static Module read(std::string_view file);
  [[nodiscard]] std::string write() const;

  /// By a function's index, in which imports come first. Throws Error if there is none.
  [[nodiscard]] const Signature& signature(uint64_t function) const;
  /// Its parameters, and then the others.
  [[nodiscard]] Types locals_of(const Function& function) const;

  std::vector<Section> sections;
  std::vector<Signature> types;
  /// The types of the imported functions.
  std::vector<uint32_t> imports;
  Types globals;
  std::vector<Function> functions;
};

}  // namespace optswarm::wasm
