// What a function cannot see of itself: its arguments, the memory that it finds, and what calls
// return. The first version's run makes these up as it needs them; the second is given the same.
#pragma once

#include <llvm/IR/ConstantRange.h>

#include <optional>
#include <vector>

#include "check/ir/code.h"
#include "check/ir/tape.h"

namespace optswarm::check {

/// A test input: a seed, and the values that were chosen in place of the seed's.
struct Input {
  uint64_t seed = 0;
  llvm::DenseMap<uint64_t, Bits> chosen{};
  /// Variables begin with their initialisers, not with generated values.
  bool from_start = false;
  /// The seed gives this number for every integer, which tends to end a run soon.
  std::optional<uint8_t> flat{};
  /// Once so many values have been made up, cut calls change the numbers that it has used in
  /// memory.
  size_t quiet_draws = SIZE_MAX;
  /// The instructions that it may run beyond the usual number.
  uint64_t more_fuel = 0;
};

/// What a generated value has to be.
struct Demand {
  std::optional<llvm::ConstantRange> range{};
  bool nonnull = false;
  /// A pointer to memory that no other pointer reaches.
  bool unshared = false;
};

/// One generated value.
struct Draw {
  uint64_t key;
  Bits value;
  const Leaf* leaf;
  /// The argument or the call that it is for; null for memory.
  const llvm::Value* source;
  uint64_t address;
};

/// The memory around a generated pointer.
struct Span {
  /// Counted from 1, for the user.
  size_t number = 0;
  /// Calls see it only through their arguments.
  bool unshared = false;
  /// Nor does anyone see it after the function returns, unless a pointer to it is left.
  bool temporary = false;
  bool read_only = false;
  bool freed = false;
  /// The second version does not get the pointer, and passes may know what lies behind it. Nothing
  /// more may be made up there.
  bool sealed = false;
};

class World {
 public:
  /// As a chosen value, a pointer to memory of its own.
  static constexpr Bits kFreshPointer = 1;

  World(const Layout& layout, const Input& given, const std::vector<Bits>& dictionary)
      : input(given), layout_(layout), dictionary_(dictionary) {}

  /// For a run, whose lists would else spend much of its time on growing.
  void make_room();

  /// A key for the next value that the instruction at `site` needs. Values keep their keys when an
  /// address changes, so that a run with other pointers can still go the same way.
  uint64_t next_key() { return mix(site, keys_at_[site]++); }
  /// The value with this key, which is made up if it is new.
  Cell draw(uint64_t key, const Leaf& leaf, const Demand& demand, const llvm::Value* source,
            uint64_t address = 0);
  /// For the second version, which makes nothing up: noise if the first never asked.
  [[nodiscard]] Cell recall(uint64_t key, const Leaf& leaf) const;
  /// A number below `count`.
  uint64_t choose(uint64_t key, uint64_t count, const llvm::Value* source);

  /// Null unless a generated pointer is in the same span as `address`.
  Span* span_at(uint64_t address);
  /// Whether a generated pointer that others may share could have this address.
  bool is_shared(uint64_t address);
  /// Such as "p2+8" or "&table+4".
  [[nodiscard]] std::string describe_address(uint64_t address) const;
  [[nodiscard]] std::string describe(const Cell& cell, const Leaf& leaf) const;
  /// The generated values that are not zero.
  [[nodiscard]] std::string describe_input() const;

  struct KnownByte {
    uint8_t value = 0;
    uint8_t lane : 4 = 0;
    bool is_set : 1 = false;
    uint16_t origin = 0;
  };
  /// A byte of generated memory, by Byte.identity. It is not set before it has been made up.
  KnownByte& byte(uint64_t identity) { return bytes_[identity / kRow][identity % kRow]; }

  const Input& input;
  std::vector<Draw> draws;
  Tape tape;
  /// The instruction that the first version is at, with the calls that led there.
  uint64_t site = 0;
  /// What the first version has done.
  bool has_read_sealed = false;
  bool has_freed = false;
  bool has_crossed_spans = false;
  /// How many bytes a call wrote through a pointer.
  llvm::DenseMap<uint64_t, uint64_t> extents;

 private:
  static constexpr uint64_t kRow = 8;

  Bits fresh_pointer(uint64_t key, bool unshared);
  Bits pointer(uint64_t key, uint64_t roll, const Demand& demand);
  Bits integer(uint64_t key, uint64_t roll, unsigned width);

  const Layout& layout_;
  const std::vector<Bits>& dictionary_;
  /// By key: the place among the draws, and the term.
  llvm::DenseMap<uint64_t, std::pair<uint32_t, uint16_t>> values_;
  llvm::DenseMap<uint64_t, uint32_t> keys_at_;
  llvm::DenseMap<uint64_t, Span> spans_;
  llvm::DenseMap<uint64_t, std::array<KnownByte, kRow>> bytes_;
  uint64_t last_pointer_ = 0;
};

}  // namespace optswarm::check
