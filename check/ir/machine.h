// Runs one version of a function on IR. Nothing leaves the interpreter: a call of code that the
// module lacks is an event, and gets a generated answer.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include <functional>
#include <optional>

#include "check/ir/outside.h"

namespace optswarm::check {

using Cells = llvm::SmallVector<Cell, 2>;

/// Is told where the first version goes.
class Observer {
 public:
  virtual ~Observer() = default;
  /// `draws` values have been generated before.
  virtual void enter(const llvm::BasicBlock& block, size_t draws) = 0;
  /// `instruction` is a comparison or a switch.
  virtual void compare(const llvm::Instruction& instruction, const Cell& left, const Cell& right,
                       unsigned width) = 0;
  /// `call` would find its two texts equal if the values with these origins were these bytes.
  virtual void suggest(const llvm::Instruction& /*call*/, llvm::ArrayRef<Cell> /*bytes*/) {}
  /// All so far has been shown to the outside.
  virtual void commit() = 0;
};

class Machine {
 public:
  /// The first version, `side` 0, needs an observer, and stops at undefined behaviour. The second
  /// runs as a processor would.
  Machine(Code& code, World& world, Trace& trace, int side, uint64_t fuel, Observer* observer);

  /// Calls `function` with generated arguments, and shows how it ends. `other` is its counterpart.
  /// Throws Stop unless it returns or throws.
  void enter(const llvm::Function& function, const llvm::Function& other);

  [[nodiscard]] uint64_t steps() const { return steps_; }
  [[nodiscard]] bool has_thrown() const { return exception_.has_value(); }

  Memory memory;
  Outside outside;

 private:
  struct Frame {
    const Plan& plan;
    Cell* cells;
    /// Its variables' addresses.
    llvm::SmallVector<uint64_t, 8> variables{};
    /// Stands for the arguments after the named ones.
    uint64_t extra_arguments = 0;
    Cells result{};

    [[nodiscard]] const Cell* operand(const Step& step, unsigned number) const {
      const uint32_t place = step.operands[number];
      return place >= Plan::kConstant ? plan.constants.data() + (place - Plan::kConstant)
                                      : cells + place;
    }
  };

  /// A call under way.
  struct Call {
    const llvm::CallBase& site;
    const Step& step;
    Frame& frame;
    /// Null for a generated pointer, or for assembly.
    const llvm::Function* callee;
    /// The callee's other declaration, from which a pass may have learned more.
    const llvm::Function* twin = nullptr;

    [[nodiscard]] const Cell& argument(unsigned number) const {
      return *frame.operand(step, number);
    }
    [[nodiscard]] Cell* result() const { return frame.cells + step.result; }
    [[nodiscard]] bool has(llvm::Attribute::AttrKind kind) const;
    [[nodiscard]] bool has(unsigned argument, llvm::Attribute::AttrKind kind) const;
  };

  // machine.cc
  void spend(uint64_t steps);
  /// Stops the first version unless this holds.
  void require(bool holds) const {
    if (!holds && strict_) throw Stop{Stop::kUndefined};
  }
  Cells run(const llvm::Function& function, llvm::ArrayRef<Cell> arguments,
            uint64_t extra_arguments);
  /// The block that comes next; nothing if the function is left.
  std::optional<uint32_t> run_block(Frame& frame, const Plan::Block& block);
  void take_phis(Frame& frame, const Plan::Block& block, uint32_t from);
  std::optional<uint32_t> branch(Frame& frame, const Step& step);
  void execute(Frame& frame, const Step& step);
  void compute(Frame& frame, const Step& step);
  Cell compare(const llvm::CmpInst& comparison, const Cell& left, const Cell& right,
               unsigned width);
  void rearrange(Frame& frame, const Step& step);
  void reinterpret(const Cell* from, const Step& step, Cell* to) const;
  Cell address(const Frame& frame, const Step& step);
  void load(Frame& frame, const Step& step);
  void store(Frame& frame, const Step& step);
  void update(Frame& frame, const Step& step);
  /// Shows a volatile or atomic access, and returns whether the outside can take part in it.
  bool show_access(const Step& step, const Cell& pointer, const Cell* value, const Shape& shape);

  // calls.cc
  Cell generated(uint64_t key, const Leaf& leaf, const Demand& demand, const llvm::Value* source,
                 uint64_t address = 0);
  void hold_to(llvm::AttributeSet attributes, const Cell* cells, const Shape& shape) const;
  void call(Frame& frame, const Step& step);
  void call_inside(const Call& call, const llvm::Function& body);
  void call_outside(const Call& call);
  [[nodiscard]] uint64_t digest_of_arguments(const Call& call, unsigned first) const;
  void answer(const Call& call, uint64_t key, llvm::ModRefInfo on_arguments);
  void scramble(const Cell& pointer, uint64_t key, uint64_t at_least);
  std::optional<uint64_t> choose_exception(const Call& call, uint64_t key);
  /// The landing pad's selector, if the exception stops there.
  std::optional<uint64_t> selector_at(const llvm::LandingPadInst& pad);
  void settle();

  // intrinsics.cc
  /// Each returns false if it has no model of the callee.
  bool call_intrinsic(const Call& call);
  bool call_on_lanes(const Call& call, llvm::StringRef name);
  bool reduce(const Call& call);

  // library.cc
  bool call_library(const Call& call);
  bool call_allocator(const Call& call, llvm::StringRef name);
  bool call_on_memory(const Call& call, llvm::StringRef name);
  bool call_on_strings(const Call& call, llvm::StringRef name);
  bool call_for_output(const Call& call, llvm::StringRef name);
  [[nodiscard]] uint64_t plain(const Cell& cell) const;
  uint8_t character(const Cell& pointer, uint64_t index);
  std::string string_at(const Cell& pointer, uint64_t most = UINT64_MAX);
  /// Tells the observer how the call's first two arguments could be equal.
  void suggest_equality(const Call& call, uint64_t size, bool ends_at_zero);
  void put_bytes(const Cell& pointer, std::string_view bytes);
  /// What printf makes of its arguments. Passes fold only `%s`, `%c` and `%%`, so those are filled
  /// in. Other conversions keep their spelling, and their arguments follow the text.
  struct Formatted {
    std::string text{};
    bool complete = true;
    llvm::SmallVector<Shown, 2> pointers{};
  };
  Formatted formatted(const Call& call, unsigned format);
  std::string spelled_string(const Cell& pointer, uint64_t most, bool wide);

  struct Exception {
    Cell pointer;
    uint64_t type;
  };

  Code& code_;
  const Layout& layout_;
  World& world_;
  Trace& trace_;
  int side_;
  bool strict_;
  uint64_t fuel_;
  Observer* observer_;
  uint64_t steps_ = 0;
  unsigned depth_ = 0;
  size_t stack_top_ = 0;
  /// The landing pads of the calls under way.
  std::vector<const llvm::LandingPadInst*> pads_;
  std::optional<Exception> exception_;
  llvm::SmallDenseMap<uint64_t, uint64_t> exception_types_;
  uint64_t selector_ = 0;
};

}  // namespace optswarm::check
