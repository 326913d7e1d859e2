// Which function or variable of one file is which of the other.
#pragma once

#include "check/emulator/code.h"

namespace optswarm::emulator {

/// How much two files have in common, which decides what may count as a difference.
enum class Kinship : uint8_t {
  /// Nothing but names. Each compiler may have made its own use of what C leaves undefined.
  kSource,
  /// The same IR, so that they have the same functions and make the same calls.
  kIr,
  /// The same layout, and the same code but for an instruction here and there.
  kLayout,
};

/// A function of the C library or of the compiler's, whose meaning is known by its name.
enum class Library : uint8_t {
  kNone,
  kCopy,
  kMove,
  kFill,
  /// With the length before the byte, as in Arm's run-time ABI; and with no byte.
  kFillReversed,
  kClear,
  kAllocate,
  kAllocateZeros,
  kReallocate,
  kFree,
  /// From here on they are run. What these do with an address does not show in their result.
  kOnText,
  /// What these do with a number says nothing of its type.
  kOnIntegers,
  kOnFloats,
  kOnDoubles,
  kFromFloat,
  kFromDouble,
  kLongShift,
  kDivision,
};

/// An object that both files have.
struct Match {
  std::array<const Object*, 2> objects{};
  std::string name;
  /// For a variable: where it lies in an address space that the two files share. Otherwise 0.
  uint64_t home = 0;
  /// For a function: a run may leave it out, and make up its result.
  bool skippable = false;
  /// Every run does, since it stores its caller's registers as setjmp does. What those hold is the
  /// compiler's business.
  bool saves_registers = false;
  const Signature* signature = nullptr;
};

class Pairing {
 public:
  /// With `signatures`, the files must come from the same IR. Throws a usage Error if they are for
  /// different machines.
  Pairing(const Image& first, const Image& second, const Signatures* signatures);

  [[nodiscard]] Kinship kinship() const { return kinship_; }
  [[nodiscard]] Isa isa() const { return codes_[0].image().isa(); }
  [[nodiscard]] const Image& image(int side) const { return codes_[side].image(); }
  Code& code(int side) { return codes_[side]; }

  /// Null if only one file has it.
  [[nodiscard]] const Match* match(int side, const Object& object) const {
    return facts_[side][image(side).index_of(object)].match;
  }
  [[nodiscard]] Library library(int side, const Object& object) const {
    return facts_[side][image(side).index_of(object)].library;
  }
  /// Under Kinship::kLayout: whether the files have other bytes in it.
  [[nodiscard]] bool is_changed(const Object& first) const {
    return facts_[0][image(0).index_of(first)].changed;
  }
  /// The variable with this address in the shared space.
  [[nodiscard]] const Match* variable_at(uint64_t home) const;

  /// Where the stack and the made-up memory go, since neither file has anything there.
  [[nodiscard]] uint64_t free_space() const { return free_space_; }
  static constexpr uint64_t kFreeBytes = uint64_t{1} << 28;
  /// Where the shared space for variables begins. No pointer reaches it.
  static constexpr uint64_t kHomes = uint64_t{1} << 52;

  /// Whether the registers that both versions set before a call through a pointer count as its
  /// arguments.
  bool guesses_arguments = true;

 private:
  struct Facts {
    const Match* match = nullptr;
    Library library = Library::kNone;
    bool changed = false;
  };

  bool find_changes();
  void add_match(const Object& first, const Object& second, const Signatures* signatures);

  std::array<Code, 2> codes_;
  Kinship kinship_ = Kinship::kSource;
  std::array<std::vector<Facts>, 2> facts_;
  std::deque<Match> matches_;
  uint64_t next_home_ = kHomes;
  uint64_t free_space_ = 0;
};

}  // namespace optswarm::emulator
