// What a run shows to the world outside it. The first version's events are noted, and the second's
// are held against them as they happen.
#pragma once

#include <string>
#include <vector>

#include "check/ir/memory.h"
#include "check/ir/pairing.h"

namespace optswarm::check {

/// Memory that only a pointer names, with what the pointers in it lead to.
struct Snapshot {
  uint64_t offset = 0;
  /// With their offsets.
  std::vector<std::pair<uint64_t, Byte>> bytes{};
  std::vector<Snapshot> links{};
};

struct Shown {
  Cell cell;
  const Leaf* leaf;
  /// Only what it points to counts.
  bool by_content = false;
  Snapshot content{};
};

/// What the first version passes to a function that has a counterpart.
struct Arguments {
  Counterpart* callee = nullptr;
  llvm::SmallVector<Cell, 0> cells{};
  /// For each argument, if any was promoted: the bytes behind it.
  std::vector<std::vector<Byte>> loaded{};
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
  /// For a call: the key of its answers.
  uint64_t key = 0;
  /// For a call that is cut: what it passes, where it is, and whether its result is used.
  Arguments cut{};
  uint64_t site = 0;
  bool uses_result = false;
  /// The addresses and sizes of the numbers that it changes.
  llvm::SmallVector<std::pair<uint64_t, uint64_t>, 0> changes{};
};

/// A call, cut or not, of a function whose counterpart is unsettled.
struct Visit {
  Arguments arguments;
  /// The events before it.
  size_t events;
  /// The arguments as another run can take them.
  std::vector<Cell> passed{};
  /// Another came with no event between, so the second version's could be either.
  bool repeated = false;
  /// A bit for each signature that the second version's call fits, once it has made one.
  std::optional<uint32_t> fitting{};
};

/// A cut call that the second version has come to.
struct Match {
  Counterpart* callee;
  size_t event;
  /// Of the two calls.
  uint64_t sites;
  /// The second version seems to know its answer.
  bool is_foreseen;
};

struct Trace {
  /// Not a std::vector, which would copy them to grow.
  llvm::SmallVector<Event, 0> events;
  /// The events up to the last that need not return. Whatever goes wrong later, these did happen.
  size_t certain = 0;
  /// The run came to its end, so no other event may follow.
  bool complete = false;
  /// Those of the first version, and the same as another run can take them.
  llvm::SmallVector<Cell, 2> arguments;
  std::vector<Cell> passed;
  std::vector<Visit> visits;
  size_t certain_visits = 0;
  std::vector<Match> matches;
  /// The functions that could be cut, and that the second version has entered.
  llvm::SmallSetVector<const llvm::Function*, 4> entered;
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

  /// For the second version: what the first did next, or null.
  [[nodiscard]] const Event* expected() const {
    return count_ < trace_.events.size() ? &trace_.events[count_] : nullptr;
  }

  /// Has the event see what one of its values points to, and with `deep` what that points to.
  void look_through(Shown& value, uint64_t most, bool deep);
  /// Has it see what was written since the last such event: of internal variables, those it
  /// `reads`.
  void look_at_writes(Event& event, llvm::function_ref<bool(const Global&)> reads = nullptr);

  /// Notes or matches an event, and returns the first version's. Throws Stop.
  Event& show(Event event);
  /// Holds the memory at the second version's end against the first's. Throws Stop.
  void match_final_memory(Memory& first);
  /// For a second version that cannot go on. Throws Stop.
  [[noreturn]] void part(const std::string& deed);
  [[nodiscard]] std::string describe(const Event& event) const;
  [[nodiscard]] bool is_matched(const Byte& expected, const Byte& found) const;

  Difference difference;
  /// The number of the event at which they part.
  size_t parted_at = 0;
  /// The internal variable in which they do. Passes may drop writes to one.
  const Global* parted_in = nullptr;

 private:
  static Snapshot snapshot(Memory& memory, const Layout& layout, uint64_t address, uint64_t most,
                           int depth);
  void match(const Snapshot& expected, uint64_t address, const std::string& deed);
  void match_byte(const Byte& expected, uint64_t address, const std::string& deed);
  [[noreturn]] void differ(std::string first, std::string second);

  Trace& trace_;
  Memory& memory_;
  World& world_;
  const Layout& layout_;
  int side_;
  size_t count_ = 0;
  /// The written bytes of internal variables that no event has seen.
  llvm::SetVector<uint64_t> unseen_;
};

}  // namespace optswarm::check
