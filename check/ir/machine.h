// Runs one version of a function on IR. Nothing leaves the interpreter: a call of code that the
// module lacks is an event, and gets a generated answer.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include <functional>
#include <optional>

#include "check/ir/outside.h"

namespace optswarm::check {

using Cells = llvm::SmallVector<Cell, 2>;

/// A branch, a select or a watched step of the first version, or the start of its run.
struct Decision {
  /// Null for the start.
  const Step* step;
  const Plan* plan;
  /// The step, with the calls that led to it; for a switch, also with where it went before.
  uint64_t site;
  /// For a switch, the number of the block that comes next. Otherwise 0 or 1, with kAtBoundary.
  uint32_t outcome;
  /// What it hangs on.
  uint16_t term;
  /// It is in a callee that has runs of its own.
  bool foreign;
  /// How many of each came before it.
  uint32_t guards, draws, steps;

  /// The two sides of a comparison were as near as its outcome allows.
  static constexpr uint32_t kAtBoundary = 2;
};

/// Where the first version went.
struct Path {
  std::vector<const llvm::BasicBlock*> blocks;
  std::vector<Decision> decisions;
  /// So many of each came before the last thing that was shown to the outside for certain.
  size_t certain_blocks = 0;
  size_t certain_decisions = 0;
};

/// What the two machines of one input share.
struct Stage {
  Pairing& pairing;
  const Cuts& cuts;
  World& world;
  Trace& trace;
  Path& path;
};

class Machine {
 public:
  /// The first version, `side` 0, stops at undefined behaviour. The second runs as a processor
  /// would.
  Machine(const Stage& stage, int side, uint64_t fuel);

  /// Calls its version of `root` with generated arguments, and shows how it ends. Throws Stop
  /// unless it returns or throws.
  void enter(const Counterpart& root);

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

  // accesses.cc
  Cell address(const Frame& frame, const Step& step);
  void load(Frame& frame, const Step& step);
  void store(Frame& frame, const Step& step);
  void update(Frame& frame, const Step& step);
  /// Shows a volatile or atomic access, and returns whether the outside can take part in it.
  bool show_access(const Step& step, const Cell& pointer, const Cell* value, const Shape& shape);

  // recording.cc: for the first version, each notes a step on the path or the tape.
  void decide(const Frame& frame, const Step& step, uint32_t outcome, uint16_t term);
  void record(Frame& frame, const Step& step, const Cell& left, const Cell& right);
  void record_sign(const Frame& frame, const Step& step, const Cell& operand);
  void record_move(const Cell& pointer, const Cell& index, Step::Index scale, SignedBits offset,
                   Cell& result);
  void record_lookup(const Cell& pointer, const Leaf& leaf, Cell& result);
  /// Gives `order`, of the call's first two arguments, a term that is 0 if they are equal.
  void record_equality(const Call& call, uint64_t size, bool ends_at_zero, Cell& order);

  // boundary.cc
  Cells first_arguments(const Counterpart& root);
  Cells second_arguments(const Counterpart& root);
  /// With kFreshPointer for each pointer to this run's memory.
  std::vector<Cell> for_another_run(const llvm::Function& function, llvm::ArrayRef<Cell> arguments);
  /// Returns false if the call is to be entered.
  bool call_counterpart(const Call& call, Counterpart& callee);
  Arguments arguments_of(const Call& call, Counterpart& callee);
  /// A bit for each signature under which the second version's call passes what the first's did.
  uint32_t fitting(const Call& call, const Arguments& expected);
  /// The first version has loaded or stored this.
  void note_number(uint64_t address, const Leaf& leaf);
  void visit(const Call& call, Counterpart& callee);
  void cut_first(const Call& call, Counterpart& callee);
  void cut_second(const Call& call, const Event& expected);
  /// `arguments` are in the first version's order.
  void answer_cut(const Call& call, const Event& event, const Cells& arguments);

  // calls.cc
  Cell generated(uint64_t key, const Leaf& leaf, const Demand& demand, const llvm::Value* source,
                 uint64_t address = 0);
  void hold_to(llvm::AttributeSet attributes, const Cell* cells, const Shape& shape) const;
  void call(Frame& frame, const Step& step);
  void call_inside(const Call& call, const llvm::Function& body);
  /// Ends a call that was an event, if it throws or never returns. Returns whether it throws.
  bool throws(const Call& call, Event& shown, bool never_returns);
  /// Whether passes may know of generated memory that the call does not touch.
  [[nodiscard]] bool is_restricted(const Call& call) const;
  void make_result(const Call& call, uint64_t key);
  void call_outside(const Call& call);
  [[nodiscard]] uint64_t digest_of_arguments(const Call& call, unsigned first) const;
  void answer(const Call& call, uint64_t key, llvm::ModRefInfo on_arguments);
  void scramble(const Cell& pointer, uint64_t key, uint64_t at_least);
  std::optional<uint64_t> choose_exception(const Call& call, uint64_t key, bool never_returns);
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

  Pairing& pairing_;
  const Cuts* cuts_;
  Code& code_;
  const Layout& layout_;
  World& world_;
  Trace& trace_;
  int side_;
  bool strict_;
  uint64_t fuel_;
  Path& path_;
  Tape& tape_;
  /// The calls under way, as one number, and those of them whose callees have runs of their own.
  uint64_t context_ = 0;
  unsigned foreign_ = 0;
  /// And those with a noalias argument.
  unsigned restricted_ = 0;
  /// Where each switch last went.
  llvm::SmallDenseMap<uint64_t, uint32_t> switched_;
  /// Since the last call that changed them: the addresses and sizes of numbers in generated memory.
  llvm::SmallVector<std::pair<uint64_t, uint64_t>, 0> numbers_used_;
  uint64_t steps_ = 0;
  unsigned depth_ = 0;
  size_t stack_top_ = 0;
  /// The landing pads of the calls under way.
  std::vector<const llvm::LandingPadInst*> pads_;
  std::optional<Exception> exception_;
  llvm::SmallDenseMap<uint64_t, uint64_t> exception_types_;
  uint64_t selector_ = 0;
};

/// Adds what the attributes of an argument or a result ask for.
void add_to(Demand& demand, llvm::AttributeSet attributes);

}  // namespace optswarm::check
