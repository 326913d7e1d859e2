// How the explorer makes an input for each kind of goal.

#include "check/ir/explorer.h"

namespace optswarm::check {
namespace {

using llvm::Instruction;

/// The solver looks at about so many terms in the time of one instruction.
constexpr uint64_t kTermsForAStep = 16;
/// How many times further a run may go than one that was in a loop which no input ends.
constexpr uint64_t kMoreFuel = 8;
constexpr int kTurnsTried = 3;
constexpr size_t kTurnsLookedAt = 32;

bool is_branch(const Decision& decision) {
  return decision.step != nullptr && decision.term != 0 &&
         (decision.step->opcode == Instruction::Br || decision.step->opcode == Instruction::Switch);
}

Input with(Input input, llvm::ArrayRef<Draw> draws, llvm::ArrayRef<Change> changes) {
  // A pointer that is left to the seed would make room for one that is chosen near it.
  for (const Draw& draw : draws) {
    if (draw.leaf != nullptr && draw.leaf->type->isPointerTy()) input.chosen[draw.key] = draw.value;
  }
  for (const Change& change : changes) input.chosen[draws[change.draw].key] = change.value;
  return input;
}

/// The same first values, and nothing else chosen.
Input starting_like(const Input& input, llvm::ArrayRef<Draw> draws, uint64_t seed) {
  Input next{.seed = seed, .from_start = input.from_start, .quiet_draws = input.quiet_draws};
  for (const Draw& draw : draws) next.chosen[draw.key] = draw.value;
  return next;
}

}  // namespace

void Explorer::mutate(Input& input, llvm::ArrayRef<Draw> draws) {
  Code& code = trials_.pairing().code;
  for (uint64_t changes = 1 + roll() % 3; changes > 0 && !draws.empty(); --changes) {
    // The last values decide what comes next, and what made the run go wrong.
    const size_t back = roll() % std::min<size_t>(draws.size(), roll() % 2 == 0 ? 5 : draws.size());
    const Draw& draw = draws[roll() % 5 == 0 ? back : draws.size() - 1 - back];
    Bits& value = input.chosen[draw.key];
    if (draw.leaf == nullptr) {
      value = roll();
    } else if (draw.leaf->type->isPointerTy()) {
      value = draw.value != 0 ? 0 : World::kFreshPointer;
    } else if (roll() % 3 == 0 && draw.leaf->type->isIntegerTy()) {
      value = roll() % 2 == 0 ? draw.value + roll() % 5 - 2
                              : draw.value ^ (Bits{1} << roll() % draw.leaf->width);
    } else {
      const Input other{.seed = roll()};
      const Counterpart& root = trials_.root();
      value = World(code.layout, other, code.dictionary_of(*root.first, *root.second))
                  .draw(draw.key, *draw.leaf, {}, nullptr)
                  .bits;
    }
  }
}

Input Explorer::random_input() {
  if (recent_.empty() || roll() % 3 == 0)
    return {.seed = runs_ < 4 ? runs_ : roll(),
            .from_start = runs_ == 0 || roll() % 6 == 0,
            .quiet_draws = roll() % 2 == 0 ? SIZE_MAX : 0};
  const Parent& parent = *recent_[roll() % recent_.size()];
  const llvm::ArrayRef<Draw> draws = parent.trial.draws;
  if (roll() % 3 == 0)
    return starting_like(parent.input, draws.take_front(roll() % (draws.size() + 1)), roll());
  Input input = parent.input;
  mutate(input, draws);
  return input;
}

std::optional<Input> Explorer::solved(const Parent& parent, size_t guards, const Aim& aim) {
  Solver solver(parent.trial.tape, guards, roll());
  const std::vector<Change> changes = solver.solve(aim);
  work_done += 1 + solver.work / kTermsForAStep;
  if (changes.empty()) return std::nullopt;
  return with(parent.input, parent.trial.draws, changes);
}

std::optional<Input> Explorer::turned(const Parent& parent, size_t place, uint32_t outcome) {
  const Decision& decision = parent.trial.path.decisions[place];
  if (decision.term == 0) return std::nullopt;
  const Step& step = *decision.step;
  uint64_t value = outcome & 1;
  if (step.opcode == Instruction::Switch) {
    llvm::SmallVector<uint64_t> values;
    for (const Step::Case& option : step.cases) {
      if (option.block == outcome) values.push_back(option.value);
    }
    // For the default, the numbers beside the cases.
    for (size_t i = 0; outcome == step.operands[1] && i < 2 * step.cases.size(); ++i) {
      const Bits near =
          (step.cases[i / 2].value + (i % 2 == 0 ? 1 : -1)) & mask_of((*step.given)[0].width);
      if (std::ranges::find(step.cases, near, &Step::Case::value) == step.cases.end())
        values.push_back(near);
    }
    if (values.empty()) return std::nullopt;
    value = values[roll() % values.size()];
  }
  const bool at_boundary =
      step.opcode == Instruction::ICmp && (outcome & Decision::kAtBoundary) != 0;
  std::optional<Input> input =
      solved(parent, decision.guards, {{decision.term, value, value}, at_boundary});
  // No branch asks for the other outcome of a comparison whose result is only a value.
  if (!input && at_boundary && value != (decision.outcome & 1))
    input = solved(parent, decision.guards, {{decision.term, value, value}});
  if (input) input->more_fuel = decision.steps;
  return input;
}

std::optional<Input> Explorer::turned(const Parent& parent, size_t place) {
  const Decision& decision = parent.trial.path.decisions[place];
  llvm::SmallVector<uint32_t, 2> others = outcomes_of(decision);
  llvm::erase(others, decision.outcome);
  return others.empty() ? std::nullopt : turned(parent, place, others[roll() % others.size()]);
}

std::optional<Input> Explorer::diverted(const Parent& parent, size_t place) {
  const std::vector<Decision>& decisions = parent.trial.path.decisions;
  for (int tries = 0; place > 0 && tries < kTurnsTried;) {
    if (!is_branch(decisions[--place]) || roll() % 3 == 0) continue;
    if (std::optional<Input> input = turned(parent, place)) return input;
    ++tries;
  }
  return std::nullopt;
}

std::optional<Input> Explorer::to_known_end(const Parent& parent, size_t after) {
  const std::vector<Decision>& decisions = parent.trial.path.decisions;
  // The length of the run, the decision and its outcome.
  std::vector<std::tuple<uint64_t, size_t, uint32_t>> turns;
  llvm::SmallDenseSet<uint64_t, 16> seen;
  for (size_t place = after + 1; place < decisions.size() && seen.size() < kTurnsLookedAt;
       ++place) {
    const Decision& decision = decisions[place];
    if (!is_branch(decision) || !seen.insert(decision.site).second) continue;
    for (const uint32_t outcome : outcomes_of(decision)) {
      const uint64_t remaining = ways_.lookup(way_of(decision, outcome)).remaining;
      if (outcome != decision.outcome && remaining != UINT32_MAX)
        turns.emplace_back(decision.steps + remaining * (1 + roll() % 4), place, outcome);
    }
  }
  llvm::sort(turns);
  for (const auto& [length, place, outcome] : llvm::ArrayRef(turns).take_front(kTurnsTried)) {
    if (std::optional<Input> input = turned(parent, place, outcome)) return input;
  }
  return std::nullopt;
}

std::optional<Input> Explorer::out_of_loop(const Parent& parent, size_t after) {
  const std::vector<Decision>& decisions = parent.trial.path.decisions;
  // The branches that the last rounds took, and where each was first taken.
  llvm::SmallDenseSet<uint64_t, 16> late;
  for (size_t place = (after + 3 * decisions.size()) / 4; place < decisions.size(); ++place) {
    if (is_branch(decisions[place])) late.insert(decisions[place].site);
  }
  if (late.empty()) {
    // No input has a say in the loop.
    Input input = parent.input;
    input.more_fuel = kMoreFuel * parent.trial.steps;
    return input;
  }
  std::vector<size_t> places;
  for (size_t place = after + 1; place < decisions.size() && !late.empty(); ++place) {
    if (is_branch(decisions[place]) && late.erase(decisions[place].site)) places.push_back(place);
  }
  for (int tries = 0; !places.empty() && tries < kTurnsTried; ++tries) {
    // A loop's own test comes first or last.
    const std::array options{places.front(), places.back(), places[roll() % places.size()]};
    if (std::optional<Input> input = turned(parent, options[roll() % options.size()])) return input;
  }
  return std::nullopt;
}

std::optional<Input> Explorer::rescued(const Goal& goal) {
  const Parent& parent = *goal.parent;
  const Trial& trial = parent.trial;
  const std::vector<Decision>& decisions = trial.path.decisions;
  const Decision& decision = decisions[goal.place];
  std::optional<Input> input;
  if (goal.attempt % 3 != 2) {
    const auto mended = [&] {
      const auto& missed = trial.tape.missed;
      return missed ? solved(parent, missed->second, {missed->first}) : std::nullopt;
    };
    if (goal.attempt % 3 == 0 && !trial.out_of_fuel) input = mended();
    if (!input && (goal.attempt % 3 == 0 || !trial.out_of_fuel))
      input = to_known_end(parent, goal.place);
    if (!input && trial.out_of_fuel) input = out_of_loop(parent, goal.place);
    if (!input && (goal.attempt % 3 != 0 || trial.out_of_fuel)) input = mended();
    for (size_t place = decisions.size(), tries = 0;
         !input && place > goal.place + 1 && tries < kTurnsTried;) {
      if (!is_branch(decisions[--place]) || roll() % 3 == 0) continue;
      input = turned(parent, place);
      ++tries;
    }
  }
  if (!input) {
    input =
        starting_like(parent.input, llvm::ArrayRef(trial.draws).take_front(decision.draws), roll());
    if (roll() % 3 != 0) input->flat = roll() % 2;
    if (trial.out_of_fuel && roll() % 3 == 0) input->more_fuel = 2 * trial.steps;
  }
  // A loop may wait for what a callee changes.
  if (trial.out_of_fuel)
    input->quiet_draws = std::min<size_t>(input->quiet_draws, decision.draws + 1);
  input->more_fuel = std::max<uint64_t>(input->more_fuel, decision.steps);
  return input;
}

std::optional<Input> Explorer::input_for(const Goal& goal) {
  if (goal.kind == Goal::kReplay) return inputs_[goal.place];
  const Parent& parent = *goal.parent;
  const Trial& trial = parent.trial;
  if (goal.kind == Goal::kVary) {
    Solver solver(trial.tape, trial.tape.guards.size(), roll());
    const std::vector<Change> changes = solver.vary(goal.attempt);
    work_done += 1 + solver.work / kTermsForAStep;
    return changes.empty() ? std::nullopt : std::optional(with(parent.input, trial.draws, changes));
  }
  const Decision& decision = trial.path.decisions[goal.place];
  if (goal.kind == Goal::kRescue) {
    const bool is_met = ways_[way_of(decision, decision.outcome)].state == Way::kFinished;
    return is_met ? std::nullopt : rescued(goal);
  }
  Way& way = ways_[way_of(decision, goal.outcome)];
  way.pending = false;
  if (way.state != Way::kWanted) return std::nullopt;
  const bool is_new = way.target != nullptr && !covered_.contains(way.target);
  std::optional<Input> input = turned(parent, goal.place, goal.outcome);
  // What it hangs on may have been settled by an earlier branch.
  if (!input && is_new && goal.attempt % 2 == 1 && parent.input.quiet_draws > decision.draws &&
      !trials_.cuts().is_empty()) {
    input = starting_like(parent.input, trial.draws, parent.input.seed);
    input->quiet_draws = decision.draws - roll() % std::min(decision.draws + 1, 16U);
    input->more_fuel = decision.steps;
  }
  if (!input && is_new) input = diverted(parent, goal.place);
  if (!input && is_new) {
    input = parent.input;
    mutate(*input, llvm::ArrayRef(trial.draws).take_front(decision.draws));
  }
  return input;
}

}  // namespace optswarm::check
