// What the memory holds of programs and functions, and under which keys.
//
// Every key covers the target, the objective and --without. A function has three entries:
//
//   exact   its code after the module passes, the compiler and the flags -> best genome and trials
//   source  the digest of its source                                     -> latest genome
//   name    its name                                                     -> latest genome
//
// A program's entry has its whole-program choices and every function's genome. It is found by its
// exact sources, or else by signposts that lead to the latest program that had the same one: its
// name, and the least of its functions under each of some hashes (MinHash; Broder, 1997). Two
// programs share such a signpost as often as they share a function.
//
// One more entry has the rules that any program has used, the latest first.
//
// Nothing that is read is believed. A genome only ever becomes a trial, a plan a first survey, and
// a rule a guess that is proved at each use.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "coordinator/lasting_ids.h"
#include "coordinator/memory.h"

namespace optswarm {

using Sources = google::protobuf::Map<std::string, uint64_t>;

/// From 0 to 1: the share of two programs' functions that both have. One that was edited counts
/// half.
double likeness(const Sources& one, const Sources& other);

/// One search's view of the memory.
class ProgramMemory {
 public:
  /// Programs that are less alike are better off with the presets. A guess.
  static constexpr double kLeastLikeness = 0.3;

  /// Where a search may start.
  struct Start {
    std::string program;
    pb::Candidate candidate;
    /// See Survey.preset_score.
    int64_t preset_score = 0;
    /// With the cursors of the search before, so that this one tries other things.
    pb::FunctionScopeState scope;
  };

  /// `memory` and `brief` outlive it. It reads `snapshot`, and adds to the latest.
  ProgramMemory(Memory& memory, uint64_t snapshot, const Brief& brief, const std::string& compiler);

  /// Whether a program of this name is known, on any target. It needs no survey.
  static bool knows(Memory& memory, uint64_t snapshot, const std::string& name);

  /// From the likest program, if one is alike enough.
  [[nodiscard]] std::optional<Start> nearest(const std::string& name) const;

  /// Has the next round try what the memory holds for the incumbent's functions, and counts other
  /// searches' trials as this one's. Returns only counts of the matches.
  pb::MemoryUse catch_up(pb::StrategyState& state) const;

  /// Adds those of the incumbent's functions that have gained, or have had many more trials.
  void add_progress(const pb::StrategyState& state) const;

  /// Adds a program and all its functions but `faulty`. `checked` is the score of its checked
  /// result; without one, it gives way to any that has.
  void add_result(const std::string& name, const pb::Candidate& best,
                  const pb::FunctionScopeState& scope, std::optional<int64_t> checked,
                  const std::set<std::string>& faulty = {}) const;

  /// Offers the search the memory's rules, and adds the search's own.
  void offer_rules(pb::Mining& mining) const;
  void add_rules(const pb::Mining& mining) const;

 private:
  [[nodiscard]] uint64_t exact_key(const pb::ModulePlan& plan, uint64_t start_hash) const;
  [[nodiscard]] std::vector<uint64_t> near_keys(const std::string& function) const;
  [[nodiscard]] uint64_t program_key() const;
  [[nodiscard]] std::vector<uint64_t> signposts(const std::string& name) const;
  /// Nothing if `only_news` and the memory has as good.
  [[nodiscard]] std::optional<pb::MemoryEntry> exact_entry(const pb::ModulePlan& plan,
                                                           const pb::FunctionPlan& function,
                                                           const pb::FunctionScopeState& scope,
                                                           bool only_news) const;
  [[nodiscard]] Start start_from(const pb::RememberedProgram& program) const;
  /// The part of the baseline that its functions' scores compare with.
  [[nodiscard]] int64_t own_baseline() const;

  Memory& memory_;
  uint64_t snapshot_;
  const Brief& brief_;
  LastingIds ids_;
  /// The seeds of the keys: of all, of exact ones, and of a program's.
  uint64_t family_;
  uint64_t compiler_;
  uint64_t setting_;
};

}  // namespace optswarm
