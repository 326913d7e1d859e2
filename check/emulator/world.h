// All that a run is given: arguments, memory, what devices answer and what skipped calls return.
#pragma once

#include <unordered_map>
#include <vector>

#include "check/emulator/abi.h"
#include "check/emulator/value.h"

namespace optswarm::emulator {

/// A map from addresses and the like, which is emptied at no cost. It never shrinks.
template <class Item, int kBits = 13>
class Table {
 public:
  static constexpr size_t kCapacity = size_t{1} << (kBits - 1);

  void clear() {
    ++generation_;
    size_ = 0;
  }
  [[nodiscard]] bool full() const { return size_ >= kCapacity; }
  /// Null if it has none. With `fresh` it adds one, and says so; the caller must stop once it is
  /// full, give or take a few.
  Item* find(uint64_t key, bool* fresh = nullptr) {
    for (size_t place = (key * 0x9E3779B97F4A7C15) >> (64 - kBits);;
         place = (place + 1) % (2 * kCapacity)) {
      Entry& entry = entries_[place];
      if (entry.generation == generation_ && entry.key == key) return &entry.item;
      if (entry.generation == generation_) continue;
      if (fresh == nullptr) return nullptr;
      *fresh = true;
      ++size_;
      entry = {key, generation_, {}};
      return &entry.item;
    }
  }

 private:
  struct Entry {
    uint64_t key = 0;
    uint64_t generation = 0;
    Item item{};
  };
  std::vector<Entry> entries_ = std::vector<Entry>(2 * kCapacity);
  uint64_t generation_ = 1;
  size_t size_ = 0;
};

/// What names one word of an input. That of a word in memory is its address.
enum class Source : uint8_t { kMemory, kRegister, kStackArgument, kDevice, kResult };
constexpr uint64_t key_of(Source source, uint64_t what, uint64_t turn = 0) {
  return uint64_t{static_cast<uint8_t>(source)} << 60 | (turn & 0xfff) << 48 |
         (what & low_bits(48));
}

struct Input {
  struct Slot {
    uint64_t key = 0;
    uint64_t value = 0;
    /// What first asked for it, such as the address of a load.
    uint64_t asker = 0;
  };
  std::vector<Slot> slots;
  /// For the words that it does not have yet.
  uint64_t seed = 0;
  /// Each pointer that is made up points to a region of its own.
  uint32_t regions = 0;
  /// Of 256 functions that can be skipped, how many are; and which.
  uint16_t skipped = 0;
  uint16_t choice = 0;
  /// The run ends at that call outside, counted from 1.
  uint16_t last_call = 0;
  /// A run may take so many instructions.
  uint32_t most_steps = 0;
  /// Variables have what the file gives them.
  bool as_loaded = false;
};

/// The pieces of the space that the files leave free.
struct Spaces {
  static constexpr uint64_t kStackBytes = 1 << 17;
  static constexpr uint64_t kRegionBytes = 1 << 16;
  static constexpr uint64_t kRegions = 3072;
  static constexpr uint64_t kAllocations = 256;

  explicit Spaces(uint64_t start)
      : exit(start + 0x100),
        threads(start + (1 << 16)),
        stack(start + (1 << 20)),
        heap(start + (1 << 24)),
        regions(start + (1 << 26)) {}
  [[nodiscard]] bool is_made_up(uint64_t address) const {
    return address - regions < kRegions * kRegionBytes;
  }

  /// Where the function under test returns to.
  uint64_t exit;
  /// RISC-V's thread pointer.
  uint64_t threads;
  uint64_t stack;
  uint64_t heap;
  uint64_t regions;
};

/// Hands an input to both versions, and makes up each word that it lacks when it is first asked
/// for. It learns which askers want a pointer, and which an index.
class World {
 public:
  enum class Role : uint8_t { kAny, kPointer, kIndex };

  World(uint64_t free_space, int width) : spaces_(free_space), width_(width) {}

  [[nodiscard]] const Spaces& spaces() const { return spaces_; }
  /// It changes `input`, which must stay until the next call.
  void begin(Input& input);
  [[nodiscard]] const Input& input() const { return *input_; }
  /// `bytes` is how much of it the asker looks at.
  Value draw(uint64_t key, uint64_t asker, int bytes, const Word* type = nullptr);
  [[nodiscard]] bool full() const { return index_.full(); }
  /// Whether it was drawn since `begin`.
  [[nodiscard]] bool was_used(Origin origin) const { return used_[origin - 1] != 0; }

  void learn(uint64_t asker, Role role);
  [[nodiscard]] Role role_of(uint64_t asker) const;
  uint64_t new_pointer(Input& input) const;
  [[nodiscard]] uint64_t make_up(Input& input, Role role, int bytes, uint64_t chance) const;

 private:
  Spaces spaces_;
  int width_;
  Input* input_ = nullptr;
  Table<Origin> index_;
  std::vector<uint8_t> used_;
  std::unordered_map<uint64_t, Role> roles_;
};

}  // namespace optswarm::emulator
