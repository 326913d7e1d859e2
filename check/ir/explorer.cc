#include "check/ir/explorer.h"

#include <bit>
#include <map>

namespace optswarm::check {
namespace {

using llvm::Instruction;

// In one round. They are first guesses.
constexpr uint8_t kTriesForABlock = 5;
constexpr uint8_t kTriesForAWay = 2;
constexpr uint8_t kRescuesForABlock = 6;
constexpr uint8_t kRescuesForAnEnding = 3;
constexpr int kVariations = 3;
constexpr size_t kRecentRuns = 32;
constexpr int kShrinkingTrials = 200;
constexpr uint64_t kMostFuel = 4'000'000;

/// The block that an outcome leads to; null unless it is a branch's.
const llvm::BasicBlock* target_of(const Decision& decision, uint32_t outcome) {
  if (decision.step == nullptr) return nullptr;
  const Step& step = *decision.step;
  if (step.opcode == Instruction::Switch) return decision.plan->blocks[outcome].source;
  if (step.opcode != Instruction::Br) return nullptr;
  return decision.plan->blocks[step.operands[outcome != 0 ? 2 : 1]].source;
}

}  // namespace

llvm::SmallVector<uint32_t, 2> outcomes_of(const Decision& decision) {
  if (decision.step == nullptr) return {};
  const Step& step = *decision.step;
  if (step.opcode == Instruction::ICmp &&
      !llvm::cast<llvm::CmpInst>(step.instruction)->isEquality())
    return {Decision::kAtBoundary, Decision::kAtBoundary | 1};
  if (step.opcode != Instruction::Switch) return {0, 1};
  llvm::SmallVector<uint32_t, 2> blocks{step.operands[1]};
  for (const Step::Case& option : step.cases) blocks.push_back(option.block);
  llvm::sort(blocks);
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  return blocks;
}

Explorer::Explorer(Trials trials, uint64_t fuel, Blocks& covered, Confirm confirm)
    : trials_(std::move(trials)), fuel_(fuel), covered_(covered), confirm_(std::move(confirm)) {}

void Explorer::add(unsigned rank, Goal goal) {
  // Goals far into a long run wait for the cheap ones.
  if (goal.kind == Goal::kTurn || goal.kind == Goal::kVary) {
    const Trial& trial = goal.parent->trial;
    const uint64_t steps =
        goal.kind == Goal::kTurn ? trial.path.decisions[goal.place].steps : trial.steps;
    rank += std::bit_width(steps / fuel_);
  }
  goals_[std::min<unsigned>(rank, kRanks - 1)].push_back(std::move(goal));
}

bool Explorer::has_goals() const {
  return llvm::any_of(goals_, [](const std::deque<Goal>& some) { return !some.empty(); });
}

bool Explorer::is_saturated() const {
  return compared > 0 && llvm::all_of(ways_, [&](const auto& entry) {
           return entry.second.target == nullptr || covered_.contains(entry.second.target);
         });
}

void Explorer::begin_round() {
  std::map<uint32_t, Rank> sources;
  for (auto& [key, way] : ways_) {
    const bool is_new = way.target != nullptr && !covered_.contains(way.target);
    if (way.source != 0 && (is_new || way.state != Way::kFinished)) {
      Rank& rank = sources.try_emplace(way.source - 1, kFiner).first->second;
      if (is_new) rank = kNewBlock;
    }
    way.tries = way.rescues = 0;
    way.pending = way.settled = way.varied = false;
  }
  for (const uint32_t place : finishers_) sources.try_emplace(place, kFiner);
  for (const auto& [place, rank] : sources) add(rank, {.kind = Goal::kReplay, .place = place});
}

bool Explorer::has_news(const Path& path) const {
  return llvm::any_of(llvm::ArrayRef(path.decisions).take_front(path.certain_decisions),
                      [&](const Decision& decision) {
                        const Way way = ways_.lookup(way_of(decision, decision.outcome));
                        return !decision.foreign && (way.state != Way::kFinished || !way.varied);
                      }) ||
         llvm::any_of(llvm::ArrayRef(path.blocks).take_front(path.certain_blocks),
                      [&](const llvm::BasicBlock* block) { return !covered_.contains(block); });
}

void Explorer::want_turns(const std::shared_ptr<const Parent>& parent, uint32_t place) {
  const Decision& decision = parent->trial.path.decisions[place];
  bool settled = true;
  for (const uint32_t outcome : outcomes_of(decision)) {
    const llvm::BasicBlock* target = target_of(decision, outcome);
    const bool is_new = target != nullptr && !covered_.contains(target);
    if (outcome == decision.outcome || (decision.foreign && !is_new) ||
        (target != nullptr && llvm::isa<llvm::UnreachableInst>(target->front())))
      continue;
    Way& way = ways_[way_of(decision, outcome)];
    const bool is_ours = is_new && !decision.foreign;
    if (way.state != Way::kWanted || way.tries >= (is_ours ? kTriesForABlock : kTriesForAWay))
      continue;
    settled = false;
    if (std::exchange(way.pending, true)) continue;
    if (!decision.foreign) way.target = target;
    way.source = inputs_.size() + 1;
    const Rank rank = decision.foreign
                          ? kElsewhere
                          : (is_new ? kNewBlock : (target != nullptr ? kNewWay : kFiner));
    add(rank + way.tries, {Goal::kTurn, parent, place, outcome, way.tries});
    ++way.tries;
  }
  ways_[way_of(decision, decision.outcome)].settled = settled;
}

void Explorer::want_rescue(const std::shared_ptr<const Parent>& parent,
                           llvm::ArrayRef<uint32_t> places) {
  const std::vector<Decision>& decisions = parent->trial.path.decisions;
  const auto way_at = [&](uint32_t place) -> Way& {
    return ways_[way_of(decisions[place], decisions[place].outcome)];
  };
  // The way that has had the fewest tries, and of those the last.
  uint32_t chosen = places[0];
  for (const uint32_t place : places) {
    if (way_at(place).rescues <= way_at(chosen).rescues) chosen = place;
  }
  const uint8_t attempt = way_at(chosen).rescues;
  bool is_new = false;
  for (const uint32_t place : places) {
    if (place > chosen) break;
    Way& way = way_at(place);
    way.rescues = std::max<uint8_t>(way.rescues, attempt + 1);
    if (way.target != nullptr ? covered_.contains(way.target) : compared > 0) continue;
    way.source = inputs_.size() + 1;
    is_new = true;
  }
  if (attempt >= (is_new ? kRescuesForABlock : kRescuesForAnEnding)) return;
  add((is_new ? kNewBlock : kNewWay) + attempt / 2,
      {.kind = Goal::kRescue, .parent = parent, .place = chosen, .attempt = attempt});
}

bool Explorer::learn_from(Input input, Trial trial) {
  const auto parent = std::make_shared<Parent>(Parent{std::move(input), std::move(trial)});
  parent->trial.trace = {};
  const Path& path = parent->trial.path;
  const bool was_compared = parent->trial.result != Trial::kDropped;
  const size_t blocks = covered_.size();
  if (was_compared)
    covered_.insert(path.blocks.begin(), path.blocks.begin() + ptrdiff_t(path.certain_blocks));
  bool is_novel = covered_.size() > blocks;
  bool finishes = false;
  bool varies = false;
  // Where each way was taken: the first time, or if that hung on no input, by chance a later one.
  llvm::SmallDenseMap<uint64_t, uint32_t, 16> turns;
  std::vector<uint64_t> order;
  std::vector<uint32_t> unfinished;
  for (uint32_t place = 0; place < path.decisions.size(); ++place) {
    const Decision& decision = path.decisions[place];
    const uint64_t key = way_of(decision, decision.outcome);
    Way& way = ways_[key];
    if (parent->trial.ended)
      way.remaining = std::min<uint64_t>(way.remaining, parent->trial.steps - decision.steps);
    if (std::exchange(way.run, runs_) == runs_) {
      const auto turn = way.settled || decision.term == 0 ? turns.end() : turns.find(key);
      if (turn != turns.end() && (path.decisions[turn->second].term == 0 || roll() % 8 == 0))
        turn->second = place;
      continue;
    }
    if (!way.settled) {
      turns[key] = place;
      order.push_back(key);
    }
    Way::State state = Way::kTaken;
    if (was_compared && place < path.certain_decisions)
      state = parent->trial.ended ? Way::kFinished : Way::kCompared;
    if (state > way.state) {
      way.state = state;
      is_novel |= !decision.foreign;
      finishes |= !decision.foreign && state != Way::kTaken;
      if (!decision.foreign) way.target = target_of(decision, decision.outcome);
    }
    if (state == way.state && state != Way::kTaken && !decision.foreign)
      varies |= !std::exchange(way.varied, true);
    if (way.state != Way::kFinished && !decision.foreign) unfinished.push_back(place);
  }
  for (const uint64_t key : order) want_turns(parent, turns[key]);
  if (!unfinished.empty() && parent->trial.unsupported.empty()) want_rescue(parent, unfinished);
  for (uint8_t i = finishes ? 0 : 1; (finishes || varies) && i < kVariations; ++i)
    add(kFiner + i / 2,
        {.kind = Goal::kVary, .parent = parent, .attempt = static_cast<uint8_t>(finishes ? i : 2)});
  if (finishes) finishers_.push_back(inputs_.size());
  if (is_novel) recent_.push_back(parent);
  if (recent_.size() > kRecentRuns)
    recent_.erase(recent_.begin() + ptrdiff_t(roll() % kRecentRuns));
  if (parent.use_count() > 1 || !unfinished.empty()) inputs_.push_back(parent->input);
  return is_novel;
}

void Explorer::shrink(Input input, uint64_t fuel) {
  for (size_t i = 0; i < std::min<size_t>(difference->draws.size(), kShrinkingTrials) &&
                     difference->work * i < 4'000'000;
       ++i) {
    const Draw& draw = difference->draws[i];
    if (draw.value == 0) continue;
    Input simpler = input;
    simpler.chosen[draw.key] = 0;
    Trial trial = trials_.run(simpler, fuel);
    if (trial.result != Trial::kDiffers || !confirm_(trials_, simpler, trial, fuel)) continue;
    input = std::move(simpler);
    difference = std::move(trial);
  }
}

bool Explorer::try_out(const Input& input, uint64_t fuel, const Interest& interest) {
  ++runs_;
  Trial trial = trials_.run(input, fuel, interest);
  work_done += trial.work;
  if (trial.out_of_fuel) wasted_ += trial.work;
  if (!trial.unsupported.empty()) unsupported = trial.unsupported;
  if (trial.result == Trial::kDiffers && !confirm_(trials_, input, trial, fuel))
    trial.result = Trial::kDropped;
  if (trial.result != Trial::kDropped) ++compared;
  if (trial.result == Trial::kDiffers) difference = trial;
  const bool is_novel = learn_from(input, std::move(trial));
  if (difference) shrink(input, fuel);
  return is_novel;
}

void Explorer::run_from_start(uint64_t fuel) {
  if (!difference && trials_.root().can_start()) try_out({.from_start = true}, fuel, {});
  goals_ = {};
  recent_.clear();
}

void Explorer::explore(uint64_t work, uint32_t patience) {
  // A program's own first run is often a long one, and the most telling.
  constexpr uint64_t kLongRun = 40;
  begin_round();
  const uint64_t end = work_done + work;
  const size_t blocks = covered_.size();
  const size_t finishers = finishers_.size();
  wasted_ = 0;
  for (uint32_t idle = 0, count = 0; work_done < end && !difference &&
                                     (idle < patience || has_goals()) &&
                                     trials_.root().can_start();) {
    const auto queue = llvm::find_if(goals_, [](const auto& some) { return !some.empty(); });
    std::optional<Input> input;
    Interest interest;
    if (queue == goals_.end() || runs_ % 16 == 15) {
      input = random_input();
    } else {
      const Goal goal = std::move(queue->front());
      queue->pop_front();
      input = input_for(goal);
      if (goal.kind != Goal::kVary) interest = [&](const Path& path) { return has_news(path); };
      if (!input) continue;
    }
    uint64_t fuel = std::clamp(work / 2, fuel_, fuel_ + input->more_fuel);
    if (count++ == 0) fuel = std::max(fuel, std::min(work / 8, kLongRun * fuel_));
    idle = try_out(*input, fuel, interest) ? 0 : idle + 1;
  }
  barren_rounds = covered_.size() > blocks || finishers_.size() > finishers ? 0 : barren_rounds + 1;
  was_cut_short = has_goals();
  // Runs take much memory. The next round replays those that it needs.
  goals_ = {};
  recent_.clear();
  // Each run may have to get through a long loop, such as one that clears a table.
  if (2 * wasted_ > work_done + work - end && compared == 0) fuel_ = std::min(4 * fuel_, kMostFuel);
}

}  // namespace optswarm::check
