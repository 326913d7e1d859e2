// The memory of one version: its file, a stack, a heap, made-up memory, and devices.
//
// An address that comes from the input is memory. A constant one that is not the file's is a
// device, whose accesses are events. Variables that both files have are kept at addresses that the
// two share, so that what is left in them can be compared word for word.
#pragma once

#include "check/emulator/run.h"

namespace optswarm::emulator {

/// What goes wrong ends the run, or casts doubt on it.
class Memory {
 public:
  /// A word that the caller can see afterwards.
  struct Written {
    uint64_t key;
    const Match* variable;
  };
  struct Allocation {
    uint64_t size;
    bool zeroed;
    bool freed;
  };

  Memory(const Pairing& pairing, int side, World& world, Run& run);

  /// Returns the stack pointer.
  Value begin();
  Value load(const Value& address, int bytes, uint64_t asker);
  void store(const Value& address, const Value& value, int bytes);
  /// Follows the store with which a prologue saves a register.
  void note_saved(const Value& address);
  /// What the stack pointer has left behind becomes unset.
  void move_stack(const Value& pointer);
  /// How many bytes from there on belong to the same variable on the stack, if it has fences.
  [[nodiscard]] int bytes_to_fence(uint64_t address, int most) const;
  /// Unset if it is not in a frame. The run does not notice.
  [[nodiscard]] Value peek_stack(uint64_t address, int bytes) const;

  /// Null if it is larger than the heap allows.
  Value allocate(uint64_t size, bool zeroed);
  Value reallocate(const Value& pointer, uint64_t size);
  void release(const Value& pointer);

  [[nodiscard]] const std::vector<Written>& written() const { return written_; }
  [[nodiscard]] const std::vector<Allocation>& allocations() const { return allocations_; }
  [[nodiscard]] bool is_released(uint64_t key) const;
  [[nodiscard]] bool is_full() const { return cells_.full() || world_.full(); }
  /// What is there now. It must not be full.
  Value word(const Written& place) { return cell(place.key, place.variable, nullptr, 0, 4).value; }
  /// A constant of the file, marked if it may be an address.
  [[nodiscard]] Value constant(uint64_t bits) const;

 private:
  struct Cell {
    Value value;
    /// The pointer and the index through which it was first reached.
    uint32_t through = 0;
    bool written = false;
  };
  /// A saved register or a word of kStackFence, which no variable lies across.
  struct Fence {
    uint64_t address;
    bool is_marker;
  };
  struct Place {
    enum class Kind : uint8_t { kNowhere, kFrame, kCells, kConstant, kDevice };
    Kind kind = Kind::kNowhere;
    uint64_t key = 0;
    const Object* object = nullptr;
    const Match* variable = nullptr;
    bool visible = false;
  };

  Place find(const Value& address, int bytes, bool writes);
  std::vector<Fence>::iterator first_fence_below(uint64_t address);
  Place in_stack(const Value& address, int bytes);
  Place in_file(const Value& address, const Object& object, int bytes, bool writes);
  Place refuse(const Value& address, const char* why);
  void out_of_bounds(const Value& address);
  [[nodiscard]] bool spans_words(const Place& place, const Value& address, int bytes) const;
  Cell& cell(uint64_t key, const Match* variable, const Object* object, uint64_t asker, int bytes);
  Value& word_at(const Place& place, const Value& address, uint64_t asker, int bytes, bool writes);
  Value read_device(uint64_t address, int bytes);

  const Pairing& pairing_;
  const Image& image_;
  int side_;
  World& world_;
  const Spaces& spaces_;
  Run& run_;
  uint64_t word_bytes_;
  /// What a word of the stack holds before it is set.
  Value blank_;
  std::vector<Value> frames_;
  uint64_t entry_;
  uint64_t stack_pointer_;
  uint64_t lowest_;
  /// The highest first.
  std::vector<Fence> fences_;
  Table<Cell, 16> cells_;
  Table<uint32_t> device_reads_;
  std::vector<Written> written_;
  std::vector<Allocation> allocations_;
  std::vector<uint64_t> released_;
};

}  // namespace optswarm::emulator
