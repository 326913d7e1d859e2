#include "compiler/inspect/flow.h"

#include <algorithm>

namespace optswarm::inspect {
namespace {

using Kind = Instruction::Flow;

/// Both only bound the work on code that no compiler wrote.
constexpr int kLongestStub = 1024;
constexpr size_t kDeepestQuestion = 200;
/// In bytes: of a loop that touches each page of a frame, and of such a page.
constexpr uint64_t kLongestProbe = 32;
constexpr int64_t kSmallestPage = 1024;

}  // namespace

/// One attempt at one routine. A file does not say which calls never return. So if the code after a
/// call is also reached with another stack pointer, that call joins `dead_ends` for the next
/// attempt.
class Flow::Tracer {
 public:
  Tracer(Flow& flow, uint64_t start, std::set<uint64_t>& dead_ends)
      : flow_(flow),
        file_(flow.file_),
        set_(file_.instruction_set()),
        own_(file_.function_at(start)),
        start_(start),
        dead_ends_(dead_ends) {}

  /// Returns false if it has to be tried again.
  bool run(int link) {
    if (own_ == nullptr || file_.instruction_at(start_) == nullptr) {
      routine.returns = routine.is_indirect = true;
      return true;
    }
    reach(start_, State(set_, link));
    settle();
    const bool has_table = start_ == own_->start && !own_->is_shared && adopt_orphans();
    // One jump without a frame is a table's only if nothing else explains the orphans.
    routine.may_jump_anywhere |= bare_jumps_.size() > (has_table && tables_.size() == 1 ? 1 : 0);
    routine.is_indirect |= routine.may_jump_anywhere || (!tables_.empty() && calls_by_constant_);
    routine.is_dynamic |= !file_.is_understood(*own_);
    for (const auto& [key, edge] : edges_) routine.edges.push_back(edge);
    for (const auto& [address, way] : ways_) routine.ways.push_back(way);
    return !failed_;
  }

  Routine routine;
  Trace trace;

 private:
  void settle() {
    while (!pending_.empty() && !failed_) {
      const uint64_t address = pending_.extract(pending_.begin()).value();
      const Instruction& one = *file_.instruction_at(address);
      const State state = trace.at(address).before;
      if (one.condition != Instruction::kAlways) {
        step_conditionally(one, state);
      } else if (const std::optional<State> after = step(one, state)) {
        go_on(one, *after);
      }
    }
  }

  /// Instructions under one condition all run or all do not, as in `popeq {r4, lr}; beq f`.
  void step_conditionally(const Instruction& first, const State& state) {
    std::array<std::optional<State>, 2> cases{state, state};
    const Instruction* one = &first;
    for (;;) {
      std::optional<State>& running = cases.at(one->condition & 1);
      if (running) running = step(*one, *running);
      const Instruction* next = file_.instruction_at(one->end());
      const bool agree = !cases[0] || !cases[1] || cases[0]->height() == cases[1]->height();
      if (agree || next == nullptr || next->condition >> 1 != first.condition >> 1) break;
      trace.insert_or_assign(next->address, Point{undecided(state, *cases[0], *cases[1])});
      one = next;
    }
    if (cases[0] && cases[1]) cases[0]->meet(*cases[1]);
    if (cases[0] || cases[1]) go_on(*one, cases[0] ? *cases[0] : *cases[1]);
  }

  /// For a place where the stack pointer depends on the flags. A frame pointer may suit both cases.
  [[nodiscard]] State undecided(State state, const State& one, const State& other) const {
    for (int number = 0; number < kFirstFloat; ++number) {
      const Value value = state.value(number);
      if ((set_.preserved & only(number)) != 0 && value.base == set_.stack_pointer &&
          one.value(number) == value && other.value(number) == value)
        state.execute({.writes = only(set_.stack_pointer)}, file_);
    }
    return state;
  }

  /// Returns the state at the next instruction, unless it does not come there.
  std::optional<State> step(const Instruction& one, State state) {
    execute(one, state);
    const std::optional<uint64_t> target = target_of(one, state);
    switch (one.flow) {
      case Kind::kNext:
        return state;
      case Kind::kCall:
        // Thumb-1 has no other far jump.
        if (target && *target != own_->start && file_.function_at(*target) == own_ &&
            !own_->is_shared) {
          state.enter(one);
          reach(*target, state);
          return std::nullopt;
        }
        return call(one, target, state);
      case Kind::kTrap:
        after_traps_.insert_or_assign(one.address, state);
        return std::nullopt;
      default:
        if (target) {
          jump(one.address, *target, state);
        } else {
          leave(one, state);
        }
        return one.branches ? std::optional(state) : std::nullopt;
    }
  }

  /// A large frame may be made page by page, in a loop that ends when the stack pointer has come
  /// down to another register. `last` is an instruction that is being passed.
  void end_probing(const Instruction& last, State& state) const {
    if (last.flow != Kind::kJump || last.is_indirect ||
        last.address - file_.code_address(last.target) > kLongestProbe)
      return;
    Registers written = 0;
    for (const Instruction* one = file_.instruction_at(file_.code_address(last.target));
         one != &last; one = file_.instruction_at(one->end())) {
      if (one == nullptr || one->flow != Kind::kNext) return;
      written |= one->writes;
    }
    if ((written & only(set_.stack_pointer)) == 0) return;
    int lowest = kNoRegister;
    for (int number = 0; number < kFirstFloat; ++number) {
      const Value value = state.value(number);
      if ((set_.scratch & ~written & only(number)) != 0 && value.offset <= -kSmallestPage &&
          (value.base == set_.stack_pointer || value.base == Value::kRealigned) &&
          value.offset < state.value(lowest).offset)
        lowest = number;
    }
    if (lowest == kNoRegister) return;
    state.execute({.steps = {{Step::Kind::kAdd, set_.stack_pointer, lowest}}}, file_);
  }

  void execute(const Instruction& one, State& state) {
    state.execute(one, file_);
    depth_of(state);
    routine.ends_interrupt |= one.ends_interrupt;
    routine.signs_return_address |= one.signs_return_address;
  }

  /// Notes the depth too.
  int64_t depth_of(const State& state) {
    const Value top = state.value(set_.stack_pointer);
    if (top.base != set_.stack_pointer && top.base != Value::kRealigned) {
      // Start-up code gives itself a stack.
      routine.is_dynamic |= top.base != Value::kConstant;
      return routine.frame;
    }
    is_at_odds_ |= top.offset > set_.pushed;
    routine.frame = std::max<int64_t>(routine.frame, -top.offset);
    return std::max<int64_t>(0, -top.offset);
  }

  std::optional<uint64_t> target_of(const Instruction& one, const State& state) {
    if (one.flow == Kind::kNext || one.flow == Kind::kTrap || one.flow == Kind::kTable)
      return std::nullopt;
    if (!one.is_indirect && one.flow != Kind::kReturn) return file_.code_address(one.target);
    if (one.via == kNoRegister || state.value(one.via).base != Value::kConstant)
      return std::nullopt;
    const uint64_t target = file_.code_address(one.target + state.value(one.via).offset);
    const Function* function = file_.function_at(target);
    if (one.flow == Kind::kReturn && (function == nullptr || function->start != target))
      return std::nullopt;
    // A table's jumps are not followed, so they may bring another value, unless it was just made.
    const Instruction* before = file_.instruction_at(one.address - 4);
    calls_by_constant_ |= before == nullptr || (before->writes & only(one.via)) == 0;
    return target;
  }

  /// For a return, or a jump to an unknown place.
  void leave(const Instruction& one, const State& state) {
    routine.returns |= one.flow != Kind::kTable;
    if (one.flow == Kind::kReturn ||
        (one.via != kNoRegister && state.value(one.via) == Value{state.link(), 0})) {
      is_at_odds_ |= state.height().value_or(0) != 0;
      return;
    }
    const bool is_bare = one.flow == Kind::kJump && state.height() == 0;
    if (file_.function_at(one.address) != own_) {
      routine.may_jump_anywhere |= is_bare;
      return;
    }
    tables_.insert_or_assign(one.address, state);
    if (is_bare) bare_jumps_.insert(one.address);
  }

  void note_edge(uint64_t site, std::optional<uint64_t> target, const State& state, uint64_t back) {
    const int64_t depth = depth_of(state);
    if (state.height())
      is_at_odds_ |= back != 0 ? depth <= set_.pushed : depth > 0 && !is_cold(target);
    if (!target || file_.instruction_at(*target) == nullptr) {
      routine.is_indirect = true;
      return;
    }
    Routine::Edge& edge =
        edges_.try_emplace({site, *target}, *target, depth, back != 0, back).first->second;
    edge.depth = std::max(edge.depth, depth);
  }

  [[nodiscard]] bool is_shared(std::optional<uint64_t> address) const {
    const Function* function = address ? file_.function_at(*address) : nullptr;
    return function != nullptr && function->is_shared;
  }

  /// GCC moves the unlikely blocks of a function to a symbol of their own.
  [[nodiscard]] bool is_cold(std::optional<uint64_t> address) const {
    const Function* function = address ? file_.function_at(*address) : nullptr;
    return function != nullptr && function->name.find(".cold") != std::string::npos;
  }

  /// Runs shared code up to the instruction that leaves it. Null unless it is a straight line.
  const Instruction* walk(uint64_t address, State& state, uint64_t back) {
    for (int count = 0; count < kLongestStub && is_shared(address); ++count) {
      const Instruction* one = file_.instruction_at(address);
      if (one == nullptr || one->branches || one->condition != Instruction::kAlways) return nullptr;
      execute(*one, state);
      const std::optional<uint64_t> target = target_of(*one, state);
      address = one->end();
      if (one->flow == Kind::kCall) {
        state.enter(*one);
        if (back != 0) note_edge(one->address, target, state, one->end());
        state.forget_scratch();
        state.leave();
      } else if (one->flow == Kind::kJump && is_shared(target) && target != back) {
        address = *target;
      } else if (one->flow != Kind::kNext || !is_shared(address)) {
        return one;
      }
    }
    return nullptr;
  }

  std::optional<State> call(const Instruction& one, std::optional<uint64_t> target, State state) {
    state.enter(one);
    depth_of(state);
    State during = state;
    bool leaves = true;
    if (is_shared(target)) {
      if (file_.function_at(one.address) == own_)
        ways_.insert_or_assign(one.address,
                               Routine::Way{one.address, *target, one.link, one.end()});
      const bool had_constant_call = calls_by_constant_;
      const uint64_t entered = *target;
      if (const Instruction* last = walk(entered, state, one.end())) {
        target = last->flow == Kind::kNext ? last->end() : target_of(*last, state);
        leaves = last->flow != Kind::kReturn && target != one.end();
        if (!leaves) calls_by_constant_ = had_constant_call;
        // Thumb-1 has no other far jump, and this stub goes back to the function's caller.
        if (last->via != kNoRegister && state.value(last->via) == Value{state.link(), 0}) {
          if (ways_.contains(one.address)) ways_[one.address].link = kNoRegister;
          reach(entered, during);
          return std::nullopt;
        }
      } else {
        state = during;
      }
    }
    if (leaves) {
      note_edge(one.address, target, state, one.end());
      state.forget_scratch();
      during = state;
    }
    during.leave();
    state.leave();
    // The return address is of no further use, and would pass for a callee.
    if (!leaves) state.execute({.writes = only(one.link)}, file_);
    if (const auto point = trace.find(one.address); point != trace.end())
      point->second.during = during;
    after_calls_.insert_or_assign(one.address, state);
    if (dead_ends_.contains(one.address) || (leaves && target && !flow_.may_return(*target)))
      return std::nullopt;
    return state;
  }

  void jump(uint64_t from, uint64_t target, const State& state) {
    const Function* function = file_.function_at(target);
    if (function == nullptr ||
        (function != own_ && function->start == target && !function->is_shared)) {
      note_edge(from, target, state, 0);
      routine.returns |= flow_.may_return(target);
      return;
    }
    if (function->is_shared && !own_->is_shared && from >= own_->start && from <= own_->end)
      ways_.try_emplace(from, from, target);
    reach(target, state);
  }

  void go_on(const Instruction& one, State state) {
    end_probing(one, state);
    const Function* function = file_.function_at(one.address);
    uint64_t next = one.end();
    if (next < function->end) return reach(next, state);
    for (const Instruction* padding = nullptr;
         next < function->limit && (padding = file_.instruction_at(next)) != nullptr;)
      next = padding->end();
    if (next != function->limit || file_.instruction_at(next) == nullptr) return;
    // A function may end with a call that never returns. Running on has to free the frame.
    if (one.flow == Kind::kCall) {
      State last = state;
      const Routine so_far = routine;
      const bool is_straight = !is_shared(next) || walk(next, last, 0) != nullptr;
      routine = so_far;
      if (!is_straight || last.height() != 0 || (!is_shared(next) && !last.is_intact(last.link())))
        return;
    }
    jump(function == own_ ? function->end : one.address, next, state);
  }

  void reach(uint64_t address, const State& state) {
    if (file_.instruction_at(address) == nullptr) return;
    const auto differs = [&](const State& known) {
      return known.height() && state.height() && known.height() != state.height();
    };
    if (parent_ != nullptr && parent_->trace.contains(address)) {
      is_at_odds_ |= differs(parent_->trace.at(address).before) && !call_before(address);
      return;
    }
    const auto [point, fresh] = trace.try_emplace(address, Point{state});
    State& known = point->second.before;
    if (differs(known)) {
      if (is_guessing_) return;
      if (const auto call = call_before(address)) failed_ |= dead_ends_.insert(*call).second;
    }
    if (fresh || known.meet(state)) pending_.insert(address);
  }

  /// The call that would return to `address`, but for padding.
  [[nodiscard]] std::optional<uint64_t> call_before(uint64_t address) const {
    const auto after = after_calls_.lower_bound(address);
    if (after == after_calls_.begin() || !only_padding(std::prev(after)->first, address))
      return std::nullopt;
    return std::prev(after)->first;
  }

  [[nodiscard]] bool only_padding(uint64_t after, uint64_t before) const {
    for (const Instruction* one = file_.instruction_at(after); one->end() < before;) {
      one = file_.instruction_at(one->end());
      if (one == nullptr || !one->is_padding) return false;
    }
    return true;
  }

  struct Origin {
    const State* state;
    bool is_table;
  };

  /// Where the orphan at `address` may come from, one for each frame and the likeliest first. A
  /// jump without a frame may just be a tail call.
  [[nodiscard]] std::vector<Origin> origins_of(uint64_t address) const {
    std::vector<Origin> origins;
    const auto add = [&](const std::map<uint64_t, State>& sources, bool is_table) {
      const auto offer = [&](const State& state) {
        const auto is_same = [&](const Origin& one) {
          return one.state->height() == state.height();
        };
        if (std::ranges::none_of(origins, is_same)) origins.push_back({&state, is_table});
      };
      const auto after = sources.lower_bound(address);
      for (auto one = after; one != sources.begin();) offer((--one)->second);
      for (auto one = after; one != sources.end(); ++one) offer(one->second);
    };
    add(tables_, true);
    std::ranges::stable_partition(origins, [](Origin one) { return one.state->height() != 0; });
    add(after_calls_, false);
    add(after_traps_, false);
    return origins;
  }

  /// Whether the code from `address` on makes sense with the frame of `state`.
  bool fits(uint64_t address, const State& state) {
    std::set<uint64_t> dead_ends = dead_ends_;
    Tracer trial(flow_, start_, dead_ends);
    trial.parent_ = this;
    trial.reach(address, state);
    trial.settle();
    return !trial.is_at_odds_;
  }

  /// Code that no jump names is a table's target, a landing pad, or what follows a breakpoint. It
  /// has the frame of a table's jump, a call or a trap. Returns whether any came from a table.
  bool adopt_orphans() {
    bool any = false;
    for (const Instruction& one : file_.instructions(*own_)) {
      if (failed_ || trace.contains(one.address) || one.is_padding || one.flow == Kind::kTrap)
        continue;
      const std::vector<Origin> origins = origins_of(one.address);
      if (origins.empty()) continue;
      const auto state_from = [&](const Origin& origin) {
        State state = *origin.state;
        state.execute({.writes = set_.scratch}, file_);
        return state;
      };
      const auto fitting = std::ranges::find_if(origins, [&](const Origin& origin) {
        return origins.size() == 1 || fits(one.address, state_from(origin));
      });
      const Origin& origin = fitting != origins.end() ? *fitting : origins.front();
      any |= origin.is_table;
      is_guessing_ = !origin.is_table;
      reach(one.address, state_from(origin));
      settle();
    }
    return any;
  }

  Flow& flow_;
  const CodeFile& file_;
  const InstructionSet& set_;
  const Function* own_;
  uint64_t start_;
  std::set<uint64_t>& dead_ends_;
  std::set<uint64_t> pending_;
  std::map<std::pair<uint64_t, uint64_t>, Routine::Edge> edges_;
  std::map<uint64_t, Routine::Way> ways_;
  /// The state after each jump that may be through a table, after each call, and after each trap.
  std::map<uint64_t, State> tables_;
  std::map<uint64_t, State> after_calls_;
  std::map<uint64_t, State> after_traps_;
  /// Those of the jumps that have no frame, and so may be tail calls.
  std::set<uint64_t> bare_jumps_;
  bool calls_by_constant_ = false;
  bool is_guessing_ = false;
  bool failed_ = false;
  /// A trial of a frame for an orphan stops where this one has been.
  const Tracer* parent_ = nullptr;
  /// It has freed more or less than its frame, or has called without one.
  bool is_at_odds_ = false;
};

const Routine& Flow::routine(uint64_t address) {
  if (const auto known = routines_.find(address); known != routines_.end()) return known->second;
  open_.insert(address);
  for (std::set<uint64_t> dead_ends;;) {
    Tracer tracer(*this, address, dead_ends);
    if (!tracer.run(file_.instruction_set().link)) continue;
    open_.erase(address);
    return routines_[address] = std::move(tracer.routine);
  }
}

Trace Flow::trace(uint64_t address, int link) {
  for (std::set<uint64_t> dead_ends;;) {
    Tracer tracer(*this, address, dead_ends);
    if (tracer.run(link)) return std::move(tracer.trace);
  }
}

bool Flow::may_return(uint64_t address) {
  return open_.contains(address) || open_.size() > kDeepestQuestion || routine(address).returns;
}

}  // namespace optswarm::inspect
