// Whether two short pieces of straight Thumb or RV32 code do the same, by the emulator's own table
// of what each instruction does. Either may end in a conditional branch, whose target is left out.
//
// They have to make the same accesses to memory, in the same order and width. So a load gives
// whatever the same load of the other piece gave, and devices are as safe as memory.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "check/emulator/micro_ops.h"

namespace optswarm::equivalence {

using emulator::Isa;
using emulator::Registers;

/// Thumb's N, Z, C and V are the registers from 16 on.
inline constexpr Registers kThumbFlags = Registers{0xF} << 16;
inline constexpr int kNamedRegisters = 32;
inline constexpr size_t kMostAccesses = 4;

/// Instructions as they lie in memory.
using Code = std::vector<uint32_t>;

struct Claim {
  Isa isa;
  Code before;
  Code after;
  /// Those that may be read afterwards.
  Registers live;
};

struct Input {
  std::array<uint32_t, kNamedRegisters> registers{};
  /// What each access gives, if it is a load.
  std::array<uint32_t, kMostAccesses> loaded{};
};

struct Access {
  uint32_t address = 0;
  /// 0 for a load.
  uint32_t value = 0;
  uint8_t bytes = 0;
  bool stores = false;

  bool operator==(const Access&) const = default;
};

/// A machine that has run some of a piece on one Input.
struct State {
  explicit State(const Input& given) : input(&given), registers(given.registers) {}
  void run(const emulator::Instruction& instruction);
  [[nodiscard]] bool agrees_with(const State& other, Registers live) const;

  const Input* input;
  std::array<uint32_t, kNamedRegisters> registers;
  std::array<Access, kMostAccesses> accesses{};
  uint8_t access_count = 0;
  bool branches = false;
};

/// Null unless it only computes on registers, loads or stores once, or is a conditional branch. The
/// result lives as long as the thread.
const emulator::Instruction* meaning_of(Isa isa, uint32_t code);

/// What a piece reads before it writes it, and what it writes.
struct Footprint {
  Registers reads = 0;
  Registers writes = 0;
  /// LLVM takes an instruction that writes some flags to spoil the rest. These are not spoilt.
  Registers good_flags = 0;
  uint8_t accesses = 0;
  bool branches = false;

  explicit Footprint(Isa isa)
      : good_flags(isa == Isa::kThumb ? kThumbFlags : 0), flags_(good_flags) {}
  /// Returns false if it cannot come next: after a branch, with a spoilt flag, or with too many
  /// accesses.
  bool add(const emulator::Instruction& instruction);

 private:
  Registers flags_;
};

/// Nothing if an instruction has no meaning, or cannot come where it does.
std::optional<Footprint> footprint_of(Isa isa, std::span<const uint32_t> code);

/// Whether both have footprints, and `after` needs no register or flag that `before` did not.
bool is_well_formed(const Claim& claim);

/// The same for any code, and a few more that are near these numbers.
std::vector<Input> test_inputs(Isa isa, std::span<const int64_t> numbers);

/// Of a piece that has a footprint.
State run(Isa isa, std::span<const uint32_t> code, const Input& input);

/// Whether a claim is well formed, and these inputs show no difference.
bool passes(const Claim& claim, std::span<const Input> inputs);

}  // namespace optswarm::equivalence
