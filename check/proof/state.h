// The registers and the memory of a machine that runs on unknown values.
#pragma once

#include <map>
#include <tuple>

#include "check/proof/code.h"

namespace optswarm::proof {

/// Two values with one number are equal whatever the inputs are.
using Value = uint32_t;

/// Gives each expression one number.
class Values {
 public:
  enum class Kind : uint8_t {
    /// What a register, or the memory, held at the start.
    kFirst,
    kConstant,
    /// Of a value and a constant.
    kSum,
    /// What one instruction gave for one register, or for the memory.
    kResult,
    /// A register whose parts have several values.
    kJoined,
    kFlags,
    kLoaded,
    kStored,
    /// What lies at an address of the frame, where the program itself does not write.
    kSaved,
    /// The address after a call of a stub.
    kWayBack,
    /// Equal to nothing else.
    kLost
  };

  Value make(Kind kind, int64_t a = 0, int64_t b = 0, int64_t c = 0);
  Value lost() { return make(Kind::kLost, std::ssize(terms_)); }
  Value plus(Value value, int64_t offset);
  /// The value as something that is no sum, and a constant.
  [[nodiscard]] std::pair<Value, int64_t> split(Value value) const;
  [[nodiscard]] Kind kind_of(Value value) const { return std::get<0>(terms_[value]); }

 private:
  using Term = std::tuple<Kind, int64_t, int64_t, int64_t>;
  std::vector<Term> terms_;
  std::map<Term, Value> numbers_;
};

/// What an unwinder makes of a frame: the caller's stack pointer, the return address, and so on.
using Unwound = std::vector<Value>;

class State {
 public:
  /// As it is where a stretch of code begins.
  State(const Target& target, Values& values);

  [[nodiscard]] Value unit(unsigned unit) const { return units_[unit]; }
  [[nodiscard]] Value read(unsigned number) const;
  void write(unsigned number, Value value);
  /// It stands for all that the program may read.
  Value memory();
  void set_memory(Value value) { memory_ = value; }

  // Where calls push their return address, our passes put other instructions in the place of
  // pushes and pops. So the proof has to know what those few do.

  void push(Value value);
  Value pop();
  /// Returns false, and does nothing, unless it is one of them.
  bool interpret(const Instruction& instruction);
  /// `rows` are those of the function and then of each stub that it is in, and `ways_back` those
  /// stubs' return addresses. Empty if an unwinder would not find the latter.
  [[nodiscard]] Unwound unwind(llvm::ArrayRef<const Row*> rows,
                               llvm::ArrayRef<Value> ways_back) const;

 private:
  struct Slot {
    Value address;
    Value content;
  };
  void move_stack(Value top);

  const Target& target_;
  Values& values_;
  std::vector<Value> units_;
  Value memory_;
  /// What has been pushed and is not yet a part of `memory_`. A way back never becomes one.
  std::vector<Slot> stack_;
  /// All that was ever pushed, by its address.
  std::map<Value, Value> pushed_;
};

}  // namespace optswarm::proof
