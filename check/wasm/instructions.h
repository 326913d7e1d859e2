// WebAssembly's instructions: where each ends, and what it does to the stack.
#pragma once

#include <optional>
#include <vector>

#include "check/wasm/bytes.h"
#include "check/wasm/module.h"

namespace optswarm::wasm {

/// Those that are known by name.
enum Opcode : uint8_t {
  kBlock = 0x02,
  kLoop = 0x03,
  kIf = 0x04,
  kTry = 0x06,
  kEnd = 0x0b,
  kCall = 0x10,
  kCallIndirect = 0x11,
  kDelegate = 0x18,
  kTryTable = 0x1f,
  kLocalGet = 0x20,
  kLocalSet = 0x21,
  kLocalTee = 0x22,
  kGlobalGet = 0x23,
  kGlobalSet = 0x24,
  kI32Const = 0x41,
  kF64Const = 0x44,
};

struct Instruction {
  /// Its first byte.
  uint8_t opcode = 0;
  /// The number that follows that: a local, a global, a function, a type, or more of the opcode.
  uint32_t index = 0;
  std::string_view bytes;
};

/// Throws Error for an instruction that it does not know.
Instruction read_instruction(Reader& in);
/// They point into `code`.
std::vector<Instruction> instructions_of(std::string_view code);

/// Stands for the type of what `drop` and `select` work on.
inline constexpr char kAnyType = 0;

/// What an instruction takes from the stack and leaves there, if it goes on to the next one and
/// touches no local. Vector, atomic and table instructions have none.
std::optional<Signature> effect_of(const Instruction& instruction, const Module& module);

}  // namespace optswarm::wasm
