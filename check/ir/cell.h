// The values of the behaviour check.
#pragma once

#include <llvm/ADT/APInt.h>
#include <llvm/ADT/ArrayRef.h>

#include <array>
#include <cstdint>
#include <string>

namespace optswarm::check {

using Bits = __uint128_t;
using SignedBits = __int128_t;

inline constexpr unsigned kWidest = 128;

inline Bits mask_of(unsigned width) { return width >= kWidest ? ~Bits{0} : (Bits{1} << width) - 1; }

inline SignedBits signed_of(Bits bits, unsigned width) {
  return static_cast<SignedBits>(bits << (kWidest - width)) >> (kWidest - width);
}

inline llvm::APInt integer_of(Bits bits, unsigned width) {
  const std::array words{static_cast<uint64_t>(bits), static_cast<uint64_t>(bits >> 64)};
  return llvm::APInt(kWidest, words).trunc(width);
}

inline Bits bits_of(const llvm::APInt& integer) {
  const uint64_t* words = integer.getRawData();
  return integer.getBitWidth() > 64 ? Bits{words[1]} << 64 | words[0] : words[0];
}

/// A hash of two numbers. Its top bits are clear, as keys of LLVM's maps need.
inline uint64_t mix(uint64_t first, uint64_t second) {
  uint64_t z = (first ^ (first >> 29)) * 0x9E3779B97F4A7C15 + second + 0x632BE59BD9B4E019;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return (z ^ (z >> 31)) >> 2;
}

/// One integer, float or pointer. A vector or a struct is a row of them.
struct Cell {
  Bits bits = 0;
  /// The bits that are undefined.
  Bits vague = 0;
  /// The term of the tape that it comes from, or 0.
  uint16_t origin = 0;
  bool poison = false;
  /// It may rightly be another number in the other version, as a local variable's address is.
  bool own = false;

  [[nodiscard]] bool is_defined() const { return !poison && vague == 0; }
  /// Defined, and the same in any right version.
  [[nodiscard]] bool is_plain() const { return is_defined() && !own; }
  [[nodiscard]] uint64_t word() const { return static_cast<uint64_t>(bits); }
};

inline constexpr Cell kPoison{.poison = true};

/// A byte of a variable's initialiser.
struct InitialByte {
  uint8_t value = 0;
  bool own = false;
  bool undefined = true;
};

/// Ends a run early.
struct Stop {
  enum Why : uint8_t {
    /// Undefined behaviour, or a choice that the language leaves open.
    kUndefined,
    kOutOfFuel,
    /// It came to something that the check cannot run.
    kUnsupported,
    /// A call that never returns, or all that the first version did has been matched.
    kEnded,
    kDiffers,
  };
  Why why;
  std::string detail{};
};

[[noreturn]] inline void unsupported(std::string what) {
  throw Stop{.why = Stop::kUnsupported, .detail = std::move(what)};
}

}  // namespace optswarm::check
