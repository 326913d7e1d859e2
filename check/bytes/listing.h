// What the last machine IR meant, and where the assembler put each instruction of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace optswarm::bytes {

/// A place in the object.
struct Place {
  /// An index into Listing::sections.
  uint32_t section = 0;
  uint64_t offset = 0;
};

/// What an operand names.
struct Target {
  /// Absent if the object does not define it. Then it is known by its name.
  std::optional<Place> place{};
  std::string name{};
  int64_t addend = 0;
};

struct Instruction {
  enum class Kind : uint8_t {
    kCode,
    /// A call that returns to this function.
    kCall,
    /// It reads the table `table`, and jumps or leaves that to the next.
    kDispatch,
    /// A constant or a table among the code.
    kData,
    kInlineAssembly,
  };
  /// In the function's section.
  uint64_t offset = 0;
  uint32_t size = 0;
  Kind kind = Kind::kCode;
  /// Whether control may go on to what follows.
  bool goes_on = true;
  bool may_throw = false;
  uint32_t table = 0;
  std::vector<Target> targets{};
  /// The offset of the block that catches what a call throws.
  std::optional<uint64_t> landing_pad{};
  /// The value of a constant that is a number.
  std::optional<uint64_t> number{};
};

struct JumpTable {
  enum class Kind : uint8_t {
    kAddresses,
    /// Each entry is a distance from the table's start.
    kDistances,
    /// Each entry is half of a distance from the jump, as for Thumb's `tbb` and `tbh`.
    kHalfDistances,
    /// Each is a quarter of a distance from a place that the jump names, as on AArch64; or, in an
    /// entry of four bytes, a whole one.
    kQuarterDistances,
    kBranches,
  };
  /// Whether only the instruction that reads it tells what its entries mean.
  [[nodiscard]] bool needs_origin() const {
    return kind == Kind::kHalfDistances || kind == Kind::kQuarterDistances;
  }

  Kind kind = Kind::kAddresses;
  uint32_t entry_size = 0;
  Place place{};
  /// Offsets in the function's section.
  std::vector<uint64_t> blocks{};
};

struct Function {
  std::string name;
  Place start{};
  /// The offset after its last instruction.
  uint64_t end = 0;
  std::vector<Instruction> instructions{};
  std::vector<JumpTable> tables{};
  /// Whether it asks for an entry in .eh_frame.
  bool has_frame_entry = false;
  /// Why it cannot be proved, if that is known already.
  std::string doubt{};
};

struct Listing {
  /// The names of the object's sections, in the object's order. Some may be left out, but then
  /// all of that name.
  std::vector<std::string> sections;
  /// In the order in which they were printed.
  std::vector<Function> functions;
};

}  // namespace optswarm::bytes
