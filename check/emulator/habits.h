// What the use of an input says of its type.
//
// A caller extends a bool, a char or a short to a whole register, and a callee may rely on that. A
// linked file does not give types, so two right builds can differ on an argument of 1000. Such a
// difference counts only if the code shows that it expects so large a value, as a comparison with
// 999 does.
#pragma once

#include <cstddef>

#include "check/emulator/micro_ops.h"
#include "check/emulator/value.h"

namespace optswarm::emulator {

/// Those of one run.
class Habits {
 public:
  void clear() { uses_.clear(); }
  /// `input` has the trait kLinear. `whole` is the word of the input that it comes from.
  void note(Op op, const Value& input, const Value& other, uint64_t whole, int width);

  /// Whether one of the runs took for a bool what was above 1, and neither shows that it is none.
  friend bool may_be_wrong_bool(const Habits& a, const Habits& b);
  /// Whether this run shows that the argument can have this value.
  [[nodiscard]] bool admits(Origin origin, int64_t value) const;

 private:
  enum Kind : uint8_t { kTested = 1, kComputed = 2, kAsBit = 4, kAsNumber = 8, kSigned = 16 };
  struct Use {
    uint8_t kinds = 0;
    /// Without a sign. A char has at least so many.
    uint8_t bits = 7;
  };
  static constexpr size_t kBytes = 8;

  [[nodiscard]] Use at(size_t index) const { return index < uses_.size() ? uses_[index] : Use(); }

  /// For each byte of each word of the input.
  std::vector<Use> uses_;
};

}  // namespace optswarm::emulator
