// Which registers a call uses, and what is known of a function's parameters and result.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "check/emulator/micro_ops.h"

namespace optswarm::emulator {

struct Abi {
  int stack_pointer;
  int link;
  /// Results come back in the first two.
  std::vector<int> arguments;
  /// Further registers for arguments: of floating point, or in LLVM's fast convention.
  Registers more_arguments;
  Registers preserved;
  /// What a call may overwrite.
  Registers scratch;
  /// The first of two registers for a floating-point result, or 0.
  int float_result;
};

inline const Abi& abi_of(Isa isa) {
  static const Abi thumb{
      13, 14, {0, 1, 2, 3}, 0xffffULL << 32, 0xffff'0000'0000'0ff0, 0x0000'ffff'003f'500f, 32};
  static const Abi riscv{2,           1, {10, 11, 12, 13, 14, 15, 16, 17}, 0xf000'0080, 0x0ffc'0300,
                         0xf003'fce2, 0};
  return isa == Isa::kThumb ? thumb : riscv;
}

/// What one register holds.
struct Word {
  enum class Kind : uint8_t {
    kInteger,
    kPointer,
    /// Callers may pass anything.
    kUnused,
  };
  /// What fills the register above `bits`.
  enum class Extension : uint8_t { kAnything, kZeros, kSign };

  Kind kind = Kind::kInteger;
  int bits = 64;
  Extension extension = Extension::kAnything;
  /// Unless `values` is 0, it is one of so many from `least` on, which may wrap around.
  uint64_t least = 0;
  uint64_t values = 0;
};

/// How many of its low bits mean something.
constexpr int known_bits(const Word& word) {
  return word.extension == Word::Extension::kAnything ? word.bits : 64;
}

struct Signature {
  /// As far as they go into the registers of Abi::arguments, one after the other.
  std::vector<Word> parameters;
  /// The registers in which the second file has the first of them instead.
  std::vector<int> moved;
  /// Nothing if it does not come back in the first two of those registers.
  std::optional<std::vector<Word>> result;
  /// Callers assume no more of it than this signature says, and make each call as it is written.
  bool opaque = false;
  bool returns = true;
};
using Signatures = std::map<std::string, Signature>;

/// A word with these bits in the first file's stack marks the edge of a variable. Running into it
/// is undefined. Its two low bits count the bytes of padding between a variable and its upper edge.
inline constexpr uint32_t kStackFence = 0x5afec0dc;
/// What the first file reads from this address is unset.
inline constexpr uint32_t kUnsetAddress = 0xffffff80;
/// A call that is skipped is shown at most so much of a variable on the stack.
inline constexpr int kShownBytes = 32;

}  // namespace optswarm::emulator
