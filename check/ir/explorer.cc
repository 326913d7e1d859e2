#include "check/ir/explorer.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>

namespace optswarm::check {
namespace {

/// What a run costs before its first instruction.
constexpr uint64_t kRunOverhead = 60;
constexpr uint16_t kHintsForASite = 6;
constexpr size_t kLongestQueue = 512;
constexpr int kShrinkingTrials = 200;
constexpr uint8_t kRescuesForABlock = 4;
constexpr uint64_t kMoreStamina = 8;
constexpr uint64_t kMostStamina = 512;
constexpr uint64_t kMostFuel = 4'000'000;
enum Outcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kOtherSign = 8 };

struct Unobserved final : Observer {
  void enter(const llvm::BasicBlock& /*block*/, size_t /*draws*/) override {}
  void compare(const llvm::Instruction& /*instruction*/, const Cell& /*left*/,
               const Cell& /*right*/, unsigned /*width*/) override {}
  void commit() override {}
};

}  // namespace

Trial try_input(Code& code, const llvm::Function& first, const llvm::Function& second,
                const Input& input, uint64_t fuel, Observer* observer) {
  Trial trial;
  Unobserved nobody;
  World world(code.layout, input, code.dictionary_of(first, second));
  Trace trace;
  Machine original(code, world, trace, 0, fuel, observer != nullptr ? observer : &nobody);
  try {
    original.enter(first, second);
  } catch (const Stop& stop) {
    if (stop.why == Stop::kUnsupported) trial.unsupported = stop.detail;
    trial.out_of_fuel = stop.why == Stop::kOutOfFuel;
    trace.events.resize(trace.certain);
  }
  trial.work = kRunOverhead + original.steps();
  if (!trace.events.empty()) {
    Machine changed(code, world, trace, 1, 16 * original.steps() + 4 * fuel, nullptr);
    trial.result = Trial::kSame;
    try {
      try {
        changed.enter(second, first);
        if (!changed.has_thrown()) changed.outside.match_final_memory(original.memory);
      } catch (const Stop& stop) {
        if (stop.why == Stop::kUndefined)
          changed.outside.part("comes to code that it takes for unreachable");
        if (stop.why == Stop::kOutOfFuel) changed.outside.part("goes on without end");
        throw;
      }
    } catch (const Stop& stop) {
      if (stop.why == Stop::kUnsupported)
        std::tie(trial.result, trial.unsupported) = std::pair(Trial::kDropped, stop.detail);
      if (stop.why == Stop::kDiffers) trial.result = Trial::kDiffers;
    }
    trial.work += kRunOverhead + changed.steps();
    trial.difference = std::move(changed.outside.difference);
  }
  if (trial.result == Trial::kDiffers) {
    trial.input = world.describe_input();
    for (const Global* global : original.memory.assumed)
      trial.assumed.push_back(global->in(0).getName().str());
  }
  trial.work += 4 * world.draws.size();
  trial.draws = std::move(world.draws);
  return trial;
}

Explorer::Explorer(Code& code, const llvm::Function& first, const llvm::Function& second,
                   Blocks& covered, Confirm confirm)
    : code_(code),
      first_(first),
      second_(second),
      covered_(covered),
      confirm_(std::move(confirm)),
      fuel_(1200 + 3 * first.getInstructionCount()) {}

void Explorer::enter(const llvm::BasicBlock& block, size_t draws) {
  if (!covered_.contains(&block) && uncovered_.insert(&block)) draws_before_.push_back(draws);
  novel_ |= reached_.insert(&block).second;
}

void Explorer::commit() { committed_ = uncovered_.size(); }

void Explorer::compare(const llvm::Instruction& instruction, const Cell& left, const Cell& right,
                       unsigned width) {
  auto& [seen, followed] = sites_[&instruction];
  const bool own = instruction.getFunction() == &first_;
  if (const auto* options = llvm::dyn_cast<llvm::SwitchInst>(&instruction)) {
    if (left.origin == 0 || followed >= 3 || !hinted_.insert(&instruction).second) return;
    ++followed;
    for (const auto& option : options->cases()) {
      if (followed == 1 ? own || !reached_.contains(option.getCaseSuccessor())
                        : !covered_.contains(option.getCaseSuccessor()))
        hints_.push_back({left.origin, left.bits, bits_of(option.getCaseValue()->getValue()), own});
    }
    return;
  }
  const auto& comparison = llvm::cast<llvm::CmpInst>(instruction);
  uint8_t outcome = left.bits == right.bits ? kEqual : (left.bits < right.bits ? kLess : kGreater);
  if (!comparison.isEquality() && signed_of(left.bits ^ right.bits, width) < 0)
    outcome = kOtherSign;
  if (comparison.isEquality() && outcome == kLess) outcome = kGreater;
  novel_ |= (seen & outcome) == 0 && (own || seen == 0);
  seen |= outcome;
  const uint8_t all = comparison.isEquality() ? kEqual | kGreater : kLess | kEqual | kGreater;
  if ((seen & all) == all || followed >= (own ? kHintsForASite : 2) || left.own || right.own ||
      (left.origin | right.origin) == 0 || !hinted_.insert(&instruction).second)
    return;
  ++followed;
  const bool moves_left = right.origin == 0 || (left.origin != 0 && followed % 2 == 1);
  const Cell& moved = moves_left ? left : right;
  const Bits value = signed_of(moved.bits, width);
  const Bits goal = signed_of((moves_left ? right : left).bits, width);
  const Bits step = instruction.getOperand(0)->getType()->isPointerTy() ? 8 : 1;
  if ((seen & kEqual) == 0) hints_.push_back({moved.origin, value, goal, own});
  if ((seen & kGreater) == 0)
    hints_.push_back({moved.origin, value,
                      moves_left || comparison.isEquality() ? goal + step : goal - step, own});
  if ((all & ~seen & kLess) != 0)
    hints_.push_back({moved.origin, value, moves_left ? goal - step : goal + step, own});
}

void Explorer::suggest(const llvm::Instruction& call, llvm::ArrayRef<Cell> bytes) {
  uint16_t& followed = sites_[&call].second;
  if (followed >= 2 || !hinted_.insert(&call).second) return;
  ++followed;
  texts_.push_back(bytes.vec());
}

void Explorer::follow_hints(const Input& input, const Trial& trial) {
  for (const std::vector<Cell>& text : texts_) {
    Input next = input;
    for (const Cell& byte : text) {
      if (byte.origin != 0 && byte.origin <= trial.draws.size())
        next.chosen[trial.draws[byte.origin - 1].key] = byte.bits;
    }
    if (next.chosen != input.chosen && queue_.size() < kLongestQueue)
      queue_.push_back(std::move(next));
  }
  for (const Hint& hint : hints_) {
    if (hint.origin > trial.draws.size() || queue_.size() >= kLongestQueue) continue;
    const Draw& draw = trial.draws[hint.origin - 1];
    if (draw.leaf == nullptr) continue;
    const Bits mask = mask_of(draw.leaf->width);
    // The value may have been added to, masked or shifted on its way.
    llvm::SmallVector<Bits, 3> values{(draw.value + hint.wanted - hint.seen) & mask};
    if (((hint.seen ^ draw.value) & mask) != 0 && !draw.leaf->type->isPointerTy()) {
      values.push_back(hint.seen == 0 && hint.wanted == 1 ? ~draw.value & mask
                                                          : hint.wanted & mask);
      if (hint.own)
        values.push_back((roll() % 2 == 0 ? draw.value - hint.wanted + hint.seen
                                          : hint.wanted << (roll() % draw.leaf->width)) &
                         mask);
    }
    for (const Bits value : values) {
      Input& next = hint.own ? queue_.emplace_front(input) : queue_.emplace_back(input);
      next.chosen[draw.key] = value;
    }
  }
}

void Explorer::mutate(Input& input, const std::vector<Draw>& draws) {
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
      value = World(code_.layout, other, code_.dictionary_of(first_, second_))
                  .draw(draw.key, *draw.leaf, {}, nullptr)
                  .bits;
    }
  }
}

Input Explorer::next_input() {
  if (!queue_.empty() && runs_ % 4 != 0) {
    Input input = std::move(queue_.front());
    queue_.pop_front();
    return input;
  }
  if (kept_.empty() || roll() % 4 == 0)
    return {.seed = runs_ < 4 ? runs_ : roll(), .from_start = runs_ == 0 || roll() % 6 == 0};
  // Later inputs go deeper.
  const Kept& parent = kept_[std::max(roll() % kept_.size(), roll() % kept_.size())];
  Input input = parent.input;
  if (roll() % 2 == 0) input.flat.reset();
  if (roll() % 4 == 0) {
    // The same start, and other values from some point on.
    for (size_t i = 0, end = roll() % (parent.draws.size() + 1); i < end; ++i)
      input.chosen[parent.draws[i].key] = parent.draws[i].value;
    input.seed = roll();
  } else {
    mutate(input, parent.draws);
  }
  return input;
}

void Explorer::rescue(const Input& input, const Trial& trial) {
  // The block that has had the fewest tries, and of those the last.
  size_t chosen = committed_;
  for (size_t i = committed_; i < uncovered_.size(); ++i) {
    if (rescues_.lookup(uncovered_[i]) <= rescues_.lookup(uncovered_[chosen])) chosen = i;
  }
  if (chosen == uncovered_.size() || rescues_.lookup(uncovered_[chosen]) >= kRescuesForABlock)
    return;
  const uint8_t attempt = rescues_.lookup(uncovered_[chosen]);
  for (size_t i = committed_; i <= chosen; ++i)
    rescues_[uncovered_[i]] = std::max<uint8_t>(rescues_[uncovered_[i]], attempt + 1);
  if (trial.out_of_fuel && input.stamina < kMostStamina && attempt % 2 == 0)
    queue_.emplace_back(input).stamina *= kMoreStamina;
  Input& next = queue_.emplace_front(input);
  next.chosen.clear();
  for (size_t i = 0; i < std::min(draws_before_[chosen], trial.draws.size()); ++i)
    next.chosen[trial.draws[i].key] = trial.draws[i].value;
  next.seed = roll();
  next.flat = attempt < 2 ? std::optional(attempt) : std::nullopt;
}

bool Explorer::is_saturated() const {
  return llvm::all_of(reached_, [&](const llvm::BasicBlock* block) {
    return covered_.contains(block) &&
           llvm::all_of(llvm::successors(block), [&](const llvm::BasicBlock* next) {
             return covered_.contains(next) || llvm::isa<llvm::UnreachableInst>(next->front());
           });
  });
}

void Explorer::shrink(Input input, uint64_t fuel) {
  for (size_t i = 0; i < std::min<size_t>(difference->draws.size(), kShrinkingTrials) &&
                     difference->work * i < 4'000'000;
       ++i) {
    const Draw& draw = difference->draws[i];
    if (draw.value == 0) continue;
    Input simpler = input;
    simpler.chosen[draw.key] = 0;
    Trial trial = try_input(code_, first_, second_, simpler, fuel);
    if (trial.result != Trial::kDiffers || !confirm_(simpler, trial, fuel)) continue;
    input = std::move(simpler);
    difference = std::move(trial);
  }
}

void Explorer::explore(uint64_t work, uint32_t patience) {
  // A program's own first run is often a long one, and the most telling.
  constexpr uint64_t kLongRun = 40;
  for (auto& [site, state] : sites_) state.second = 0;
  rescues_.clear();
  const uint64_t end = work_done + work;
  uint64_t wasted = 0;
  for (uint32_t idle = 0; work_done < end && !difference && (idle < patience || !queue_.empty());
       ++idle) {
    const Input input = next_input();
    const uint64_t fuel = runs_ % 64 == 0 ? std::clamp(work / 8, fuel_, kLongRun * fuel_)
                                          : std::clamp(work / 2, fuel_, input.stamina * fuel_);
    ++runs_;
    uncovered_.clear();
    draws_before_.clear();
    hinted_.clear();
    hints_.clear();
    texts_.clear();
    committed_ = 0;
    novel_ = false;
    Trial trial = try_input(code_, first_, second_, input, fuel, this);
    work_done += trial.work;
    if (trial.out_of_fuel) wasted += trial.work;
    if (!trial.unsupported.empty()) unsupported = trial.unsupported;
    if (trial.result == Trial::kDiffers && !confirm_(input, trial, fuel))
      trial.result = Trial::kDropped;
    if (trial.result != Trial::kDropped) {
      ++compared;
      covered_.insert(uncovered_.begin(), uncovered_.begin() + static_cast<ptrdiff_t>(committed_));
      novel_ |= committed_ > 0;
    }
    if (trial.result == Trial::kDiffers) {
      difference = std::move(trial);
      shrink(input, fuel);
      return;
    }
    follow_hints(input, trial);
    if (trial.unsupported.empty() && queue_.size() < kLongestQueue) rescue(input, trial);
    if (!novel_) continue;
    idle = 0;
    kept_.push_back({.input = input, .draws = std::move(trial.draws)});
  }
  // Each run may have to get through a long loop, such as one that clears a table.
  if (2 * wasted > work_done + work - end && compared == 0) fuel_ = std::min(4 * fuel_, kMostFuel);
}

}  // namespace optswarm::check
