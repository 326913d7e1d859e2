// What one version of a function did with one input.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "check/emulator/habits.h"
#include "check/emulator/pairing.h"
#include "check/emulator/world.h"

namespace optswarm::emulator {

/// Something that the outside sees, in its order.
struct Event {
  enum class Kind : uint8_t { kRead, kWrite, kSystem, kCall };
  Kind kind = Kind::kRead;
  uint8_t bytes = 0;
  /// A device's address, the constant of Op::kSystem, or what is called, as the first file has it.
  uint64_t what = 0;
  /// Null for a call through a made-up pointer.
  const Match* callee = nullptr;
  /// Its part of Run::values: what is written; or the registers for arguments, and then each byte
  /// or word that those point to in the stack.
  uint32_t first = 0;
  uint32_t count = 0;
  /// A bit for each of those registers that is known to hold an argument.
  uint32_t arguments = 0;
  std::array<uint8_t, 8> pointed_bytes{};
  /// The last of its values, which seem to be arguments on the stack.
  uint8_t stack_words = 0;
};

/// Two values that were compared, of which one or both came from the input.
struct Hint {
  struct Side {
    uint64_t bits;
    Origin origin;
    Origin other;
    int8_t shift;
  };
  std::array<Side, 2> sides{};
  /// What the last AND left of the first.
  uint64_t mask = 0;
  /// The branch that it decided, if any, and which way that went.
  const Site* site = nullptr;
  bool taken = false;
};

struct Run {
  enum class Ending : uint8_t {
    kNone,
    kReturned,
    /// At a call that does not return, or at Input::last_call.
    kStopped,
    kTrapped,
    /// It did what no program may.
    kInvalid,
    /// It used up its steps or its memory.
    kTooLong,
    kLacking,
  };
  /// An input to change, for a run that goes better.
  struct Repair {
    Value value;
    World::Role role = World::Role::kAny;
  };

  /// From here on, what happens may depend on the layout, or on what C leaves undefined.
  void doubt(const char* why) {
    if (doubted != nullptr) return;
    doubted = why;
    sure_events = events.size();
  }
  void end(Ending how, const char* why = "") {
    if (ending != Ending::kNone) return;
    ending = how;
    reason = why;
  }
  void ask_repair(const Value& value, World::Role role) {
    if (repair.role == World::Role::kAny) repair = {value, role};
  }
  [[nodiscard]] bool is_complete() const {
    return ending == Ending::kReturned || ending == Ending::kStopped;
  }

  Ending ending = Ending::kNone;
  /// For Ending::kInvalid: what it does, such as "jumps to where there is no code".
  const char* reason = "";
  /// It was a load through an input, which a compiler may make ahead of need.
  bool may_be_early = false;
  const char* doubted = nullptr;
  size_t sure_events = 0;
  Repair repair;
  uint32_t steps = 0;
  uint32_t calls = 0;
  bool fused = false;
  /// The preserved registers that it did not give back.
  Registers spoiled = 0;
  const Site* last = nullptr;
  std::vector<Event> events;
  std::vector<Value> values;
  std::vector<Site*> sites;
  std::vector<Hint> hints;
  Habits habits;
};

}  // namespace optswarm::emulator
