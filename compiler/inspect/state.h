// What is known of the registers and the stack at one instruction of a linked file.
#pragma once

#include <array>
#include <climits>
#include <optional>

#include "compiler/inspect/code_file.h"

namespace optswarm::inspect {

/// What register `base` held on entry, plus `offset`.
struct Value {
  /// Further bases: none; and the stack pointer on entry, where the value may be somewhat higher.
  static constexpr int kConstant = kRegisters;
  static constexpr int kRealigned = kRegisters + 1;
  static constexpr int kUnknown = kRegisters + 2;

  bool operator==(const Value&) const = default;

  int64_t base : 8 = kUnknown;
  int64_t offset : 56 = 0;
};

class State {
 public:
  /// On entry, with the return address in `link`.
  State(const InstructionSet& set, int link);

  [[nodiscard]] Value value(int number) const;
  [[nodiscard]] bool is_intact(int number) const { return value(number) == Value{number, 0}; }
  /// The register that had the return address on entry.
  [[nodiscard]] int link() const { return link_; }
  /// Where the register's first value is kept, counted from the stack pointer on entry.
  [[nodiscard]] std::optional<int64_t> slot(int number) const;
  /// The stack pointer less the one on entry, if that is known exactly.
  [[nodiscard]] std::optional<int64_t> height() const;

  /// Carries out the steps, but neither a call nor a return.
  void execute(const Instruction& instruction, const CodeFile& file);
  /// A call has put its return address into `link`, or on the stack.
  void enter(const Instruction& call);
  /// A return has taken that off the stack.
  void leave() { move_stack(set_->pushed); }
  /// A callee has overwritten what it may.
  void forget_scratch();
  /// Keeps only what `other` knows too. Returns whether that was less.
  bool meet(const State& other);

 private:
  static constexpr int32_t kNoSlot = INT32_MIN;

  [[nodiscard]] Value result_of(const Step& step, const CodeFile& file) const;
  [[nodiscard]] Value loaded(int to, Value address) const;
  void store(Value stored, Value address);
  void set(int number, Value given);
  void move_stack(int64_t bytes);

  const InstructionSet* set_;
  int link_;
  std::array<Value, kRegisters> values_{};
  std::array<int32_t, kRegisters> slots_{};
  /// The last constant that went to the stack. A linker's veneer for Thumb-1 jumps through one.
  Value stored_;
  int64_t stored_at_ = 0;
};

}  // namespace optswarm::inspect
