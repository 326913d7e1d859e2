// What a stretch of straight code does, as a list that other code has to work off.
//
// The proof does not know what an instruction computes. It knows that the same instruction gives
// the same results from the same operands and the same memory. So other code does what the stretch
// does if it runs each of its instructions once, in any order, on the values that this had.
#pragma once

#include <set>
#include <span>

#include "check/proof/state.h"

namespace optswarm::proof {

/// Whether it is no code, and the proof may pass over it.
bool is_transparent(const Instruction& instruction, const Target& target);

/// Whether it has to stay where it is, with nothing moved across it: a branch, a call, a label, or
/// anything else that does more than compute from its operands and the memory.
bool is_fixed(const Instruction& instruction, const Target& target);

class Stretch {
 public:
  /// `instructions` are of `code`, and none is fixed. `end_row` is the unwind row after them.
  /// With `follows_origins`, the other code has the very same instructions, which may name other
  /// general registers.
  Stretch(const Code& code, std::span<const Instruction> instructions, const Row& end_row,
          bool follows_origins);
  Stretch(const Stretch&) = delete;
  Stretch& operator=(const Stretch&) = delete;

  Values& values() { return values_; }
  /// That of the other code, which starts as the stretch did.
  State& state() { return state_; }

  /// Runs an instruction of the other code, while `pushed` ways back lie on the stack. Returns the
  /// one that it stands for, or null if the proof knows what it does. Throws Error if there is
  /// none.
  const Instruction* run(const Instruction& instruction, size_t pushed);
  /// Whether an unwinder could have found this, somewhere in the stretch or at its end.
  [[nodiscard]] bool could_unwind_to(const Unwound& unwound) const {
    return unwound_.contains(unwound);
  }
  [[nodiscard]] const Unwound& unwound_at_end() const { return last_unwound_; }
  /// Whether the function's frame is being made, and has nothing in it yet.
  [[nodiscard]] bool is_in_prologue() const {
    return has_prologue_ && llvm::none_of(steps_, [](const Step& step) {
             return step.is_done && step.instruction->description->mayStore();
           });
  }
  /// Throws Error unless all has been run, and the memory and `live` are as the stretch left them.
  void finish(const Units& live);

 private:
  struct Step {
    const Instruction* instruction;
    std::vector<Value> inputs;
    bool is_done = false;
  };

  [[nodiscard]] State first_state(std::span<const Instruction> instructions);
  std::vector<Value> inputs_of(const Instruction& instruction, State& state, size_t pushed);
  void apply(size_t number, const Instruction& instruction, State& state);
  [[nodiscard]] bool is_ordered(const Instruction& instruction) const;

  bool follows_origins_;
  const Code& code_;
  const Target& target_;
  Values values_;
  State state_;
  State end_;
  std::vector<Step> steps_;
  size_t first_open_ = 0;
  bool has_prologue_ = false;
  std::set<Unwound> unwound_;
  Unwound last_unwound_;
};

}  // namespace optswarm::proof
