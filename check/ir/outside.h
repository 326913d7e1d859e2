// What a run shows to the world outside it. The first version's events are noted, and the second's
// are held against them as they happen.
#pragma once

#include <string>
#include <vector>

#include "check/ir/memory.h"

namespace optswarm::check {

/// Memory that only a pointer names, with what the pointers in it lead to.
struct Snapshot {
  uint64_t offset = 0;
  std::vector<Byte> bytes{};
  std::vector<Snapshot> links{};
};

struct Shown {
  Cell cell;
  const Leaf* leaf;
  /// Only what it points to counts.
  bool by_content = false;
  Snapshot content{};
};

struct Event {
  /// Such as "calls" or "reads the volatile".
  const char* verb;
  std::string subject{};
  llvm::SmallVector<Shown, 2> values{};
  /// The bytes written since the last event that could see them.
  std::vector<std::pair<uint64_t, Byte>> writes{};
  /// For a call that throws: the type's address.
  std::optional<uint64_t> thrown{};
};

struct Trace {
  std::vector<Event> events;
  /// The events up to the last that need not return. Whatever goes wrong later, these did happen.
  size_t certain = 0;
  /// The run came to its end, so no other event may follow.
  bool complete = false;
};

/// What each version did where they part.
struct Difference {
  std::string first;
  std::string second;
};

class Outside {
 public:
  Outside(Trace& trace, Memory& memory, World& world, const Layout& layout, int side)
      : trace_(trace), memory_(memory), world_(world), layout_(layout), side_(side) {}

  /// The events so far.
  [[nodiscard]] size_t count() const { return count_; }
  [[nodiscard]] const Event* last() const {
    return count_ > 0 ? &trace_.events[count_ - 1] : nullptr;
  }

  /// Has the event see what one of its values points to, and with `deep` what that points to.
  void look_through(Shown& value, uint64_t most, bool deep);
  void look_at_writes(Event& event);

  /// Notes or matches an event, and returns the first version's. Throws Stop.
  Event& show(Event event);
  /// Holds the memory at the second version's end against the first's. Throws Stop.
  void match_final_memory(Memory& first);
  /// For a second version that cannot go on. Throws Stop.
  [[noreturn]] void part(const std::string& deed);

  Difference difference;

 private:
  static Snapshot snapshot(Memory& memory, const Layout& layout, uint64_t address, uint64_t most,
                           int depth);
  [[nodiscard]] bool is_matched(const Byte& expected, const Byte& found) const;
  void match(const Snapshot& expected, uint64_t address, const std::string& deed);
  void match_byte(const Byte& expected, uint64_t address, const std::string& deed);
  [[nodiscard]] std::string describe(const Event& event) const;
  [[noreturn]] void differ(std::string first, std::string second);

  Trace& trace_;
  Memory& memory_;
  World& world_;
  const Layout& layout_;
  int side_;
  size_t count_ = 0;
};

}  // namespace optswarm::check
