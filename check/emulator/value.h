// A word, with what is known of where it came from.
//
// Two right builds of one program differ in the addresses of things, in what unset registers and
// variables hold, and in what they do where C leaves that undefined. A value carries enough to tell
// those differences from real ones. It also names the inputs that it was made of, to steer them.
#pragma once

#include <cstdint>

namespace optswarm::emulator {

/// Numbers an Input's words from 1.
using Origin = uint16_t;

/// What an address points into.
enum class Area : uint8_t { kNone, kFile, kStack, kHeap };

/// How far an address is from the constant or the stack pointer that it came from.
enum class Distance : uint8_t {
  /// The upper part of an address, or the stack pointer itself.
  kBase,
  /// A whole address. One more constant may still take it to another object.
  kWhole,
  kOffset,
  /// A variable or further constants were added, so it has to stay within the object at its anchor.
  kWalked,
  /// A variable was added to a base, and the constant that picks the object may be yet to come.
  kIndexed,
};

enum Trait : uint8_t {
  /// It depends on an address, in another way than by an offset.
  kBlurred = 1,
  /// It comes from what C leaves undefined, if the source meant it as it looks.
  kSuspect = 2,
  /// A sum or product that overflowed, which is only suspect if it is then taken to have a sign.
  kWrapped = 4,
  /// A constant address outside the file, with an index.
  kDevice = 8,
  /// An input as it was loaded or passed.
  kUntouched = 16,
  /// An input that is a whole word, give or take a sum, and so may be a pointer.
  kMayPoint = 32,
  /// An input, give or take a constant.
  kLinear = 64,
};
inline constexpr uint8_t kDoubtful = kBlurred | kSuspect;

struct Value {
  uint64_t bits = 0;
  /// The bits that nothing has set.
  uint64_t unset = 0;
  /// The low half of an address within the object that it points into.
  uint32_t anchor = 0;
  /// The input that it mainly comes from, and one more.
  Origin origin = 0;
  Origin other = 0;
  /// How far `origin` has been shifted to the left.
  int8_t shift = 0;
  Area area = Area::kNone;
  Distance distance = Distance::kBase;
  uint8_t traits = 0;

  [[nodiscard]] uint64_t anchor_address() const {
    return bits + static_cast<int32_t>(anchor - static_cast<uint32_t>(bits));
  }
  /// The upper part of an address is as likely a plain number.
  [[nodiscard]] bool is_address() const {
    return area != Area::kNone && (area != Area::kFile || distance != Distance::kBase);
  }
  [[nodiscard]] bool is_doubtful() const { return unset != 0 || (traits & kDoubtful) != 0; }
};

inline Value address_in(Area area, uint64_t bits, Distance distance) {
  return {.bits = bits, .anchor = static_cast<uint32_t>(bits), .area = area, .distance = distance};
}

constexpr uint64_t mix(uint64_t a, uint64_t b = 0) {
  uint64_t z = (a + 0x9E3779B97F4A7C15) * 0xBF58476D1CE4E5B9 ^ b * 0xD1342543DE82EF95;
  z = (z ^ (z >> 29)) * 0x94D049BB133111EB;
  return z ^ (z >> 32);
}

}  // namespace optswarm::emulator
