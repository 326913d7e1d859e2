#include "rules/miner.h"

#include <algorithm>
#include <deque>

#include "check/equivalence/solver.h"
#include "rules/alphabet.h"
#include "rules/generalise.h"

namespace optswarm::rules {
namespace {

using equivalence::Footprint;
using equivalence::Input;
using equivalence::State;

constexpr size_t kLongestResult = 3;
constexpr int kShortest = 2;
/// What a question to Z3 costs, in instructions tried.
constexpr int64_t kSolverEffort = 50'000;

class Search {
 public:
  Search(const Window& window, const equivalence::Code& code, const Footprint& footprint,
         int64_t effort)
      : window_(window),
        code_(code),
        footprint_(footprint),
        flags_(window.set->flags()),
        alphabet_(window, footprint),
        effort_(effort) {
    live_ = (footprint.writes | alphabet_.writable()) & ~window.dead;
    for (const Input& input : equivalence::test_inputs(window.set->isa, window.numbers()))
      add_test(input);
    // The second test takes the branch the other way, if any does.
    const auto other = std::ranges::find(goals_, !goals_[0].branches, &State::branches);
    if (other != goals_.end()) std::swap(goals_[1], *other);
  }

  [[nodiscard]] bool is_spent() const { return effort_ <= 0; }

  std::optional<Sequence> run() {
    for (int bytes = 0; bytes < bytes_of(window_.code) && effort_ > 0; bytes += kShortest) {
      if (extend(State(*goals_[0].input), Footprint(window_.set->isa), bytes)) return spelled();
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] Sequence spelled() const {
    Sequence code;
    for (const Letter* letter : path_) code.push_back(letter->instance);
    return code;
  }

  void add_test(const Input& input) {
    goals_.push_back(equivalence::run(window_.set->isa, code_, inputs_.emplace_back(input)));
  }

  /// The live general registers that do not have their final value yet.
  [[nodiscard]] Registers wrong_in(const State& state) const {
    Registers wrong = 0;
    for (Registers left = live_ & ~flags_; left != 0; left &= left - 1) {
      const int number = std::countr_zero(left);
      if (state.registers[number] != goals_[0].registers[number]) wrong |= Registers{1} << number;
    }
    return wrong;
  }

  /// Tries each way to go on with just so many bytes.
  bool extend(const State& state, const Footprint& so_far, int bytes) {
    if (bytes == 0) return state.agrees_with(goals_[0], live_) && is_equivalent();
    const Registers wrong = wrong_in(state);
    const int branches = footprint_.branches ? 1 : 0;
    const int needed = std::max(std::popcount(wrong) - (bytes > kShortest ? 1 : 0),
                                footprint_.accesses - so_far.accesses) +
                       branches;
    const auto room = static_cast<int>(kLongestResult + branches - path_.size());
    if (room < std::max(needed, 1) || kShortest * needed > bytes) return false;
    const auto try_all = [&](const std::vector<Letter>& letters) {
      return std::ranges::any_of(
          letters, [&](const Letter& one) { return try_next(one, state, so_far, bytes); });
    };
    for (int size = kShortest; size <= std::min(bytes, 2 * kShortest) && effort_ > 0;
         size += kShortest) {
      const bool is_last = size == bytes;
      if (is_last && footprint_.branches) return wrong == 0 && try_all(alphabet_.branches(size));
      if (so_far.accesses < footprint_.accesses &&
          try_all(alphabet_.accesses(size, so_far.accesses)))
        return true;
      // Only a branch, or nothing, fits after it.
      const bool ends = bytes - size < kShortest * (branches + 1) || room == branches + 1;
      if (ends && so_far.accesses < footprint_.accesses) continue;
      for (const auto& [written, letters] : alphabet_.computations(size)) {
        if ((!ends || (wrong & ~written) == 0) && try_all(letters)) return true;
      }
    }
    return false;
  }

  /// Whether the two would do the same in the other order, or the first is of no use.
  [[nodiscard]] bool is_needless_after(const Letter& before, const Letter& next) const {
    const emulator::Instruction& a = *before.meaning;
    const emulator::Instruction& b = *next.meaning;
    if ((a.writes & b.reads) != 0 || a.loads || a.acts || b.conditional) return false;
    const Registers matters = ~flags_ | (alphabet_.needs_flags() ? flags_ : 0);
    if ((a.writes & matters & ~b.writes) == 0) return true;
    return ((a.reads | a.writes) & b.writes & matters) == 0 && !b.loads && !b.acts &&
           next.number < before.number;
  }

  bool try_next(const Letter& next, const State& state, Footprint so_far, int bytes) {
    const emulator::Instruction& meaning = *next.meaning;
    if ((meaning.reads & ~(footprint_.reads | so_far.writes)) != 0 || effort_ <= 0 ||
        (!path_.empty() && is_needless_after(*path_.back(), next)) || !so_far.add(meaning))
      return false;
    --effort_;
    State after = state;
    after.run(meaning);
    const int made = after.access_count - 1;
    if (made >= state.access_count && after.accesses.at(made) != goals_[0].accesses.at(made))
      return false;
    path_.push_back(&next);
    if (extend(after, so_far, bytes - next.bytes)) return true;
    path_.pop_back();
    return false;
  }

  bool is_equivalent() {
    for (size_t test = 1; test < goals_.size(); ++test) {
      State state(*goals_[test].input);
      for (const Letter* letter : path_) state.run(*letter->meaning);
      effort_ -= std::ssize(path_);
      if (state.agrees_with(goals_[test], live_)) continue;
      // A test that has told two apart is likely to do so again.
      if (test > 1) std::swap(goals_[test], goals_[(test + 1) / 2]);
      return false;
    }
    const equivalence::Claim claim = window_.claim_for(spelled()).value();
    if (!equivalence::is_well_formed(claim)) return false;
    effort_ -= kSolverEffort;
    const std::optional<Input> input = equivalence::counterexample(claim);
    if (input) add_test(*input);
    return !input && equivalence::holds(claim);
  }

  const Window& window_;
  const equivalence::Code& code_;
  const Footprint& footprint_;
  Registers flags_;
  Alphabet alphabet_;
  Registers live_;
  int64_t effort_;
  std::deque<Input> inputs_;
  /// What the window makes of each.
  std::vector<State> goals_;
  std::vector<const Letter*> path_;
};

/// The window without its first or its last instruction.
Window without_end(Window window, bool first) {
  const Instance gone = first ? window.code.front() : window.code.back();
  window.code.erase(first ? window.code.begin() : window.code.end() - 1);
  if (first) return window;
  const emulator::Instruction& meaning =
      *equivalence::meaning_of(window.set->isa, gone.code().value());
  const Registers flags = window.set->flags();
  const auto whole = [&](Registers some) { return (some & flags) != 0 ? some | flags : some; };
  window.dead = (window.dead | whole(meaning.writes)) & ~whole(meaning.reads);
  return window;
}

}  // namespace

Find mine(const Window& window, int64_t effort) {
  const auto code = code_of(window.code);
  const auto footprint = code ? equivalence::footprint_of(window.set->isa, *code) : std::nullopt;
  if (!footprint) return {};
  Search search(window, code.value(), *footprint, effort);
  const std::optional<Sequence> shorter = search.run();
  if (!shorter) return {.rule = std::nullopt, .was_cut_short = search.is_spent()};
  // A rule for a part of the window serves more places.
  for (const bool first : {true, false}) {
    if (window.code.size() < 2) break;
    Find part = mine(without_end(window, first).canonical(), effort / 4);
    if (part.rule && part.rule->saves() >= bytes_of(window.code) - bytes_of(*shorter)) return part;
  }
  return {generalised(window, *shorter)};
}

}  // namespace optswarm::rules
