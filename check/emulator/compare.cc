#include "check/emulator/compare.h"

#include <algorithm>
#include <set>

#include "check/emulator/explorer.h"
#include "check/emulator/wording.h"

namespace optswarm::emulator {
namespace {

/// A turn of a function, in steps: so many, and more for each of its instructions.
constexpr uint64_t kStepsOfTurn = 1'000;
constexpr uint64_t kStepsForEachInstruction = 40;
/// In a small file the first turn is longer, so that its verdicts hardly depend on the clock.
constexpr uint64_t kStepsOfFirstTurn = 100'000;
constexpr uint64_t kStepsOfFirstTurns = 1'000'000;
/// The fixed amount of work, of which a program of 150 KB uses all in about two seconds. Two builds
/// of one IR waste fewer steps, and get further with half of it.
constexpr uint64_t kMostSteps = 30'000'000;
constexpr uint64_t kMostStepsOfIr = kMostSteps / 2;
/// A function is done with when so many of its turns bring nothing new: if all of it has run, and
/// if not. While a deadline leaves time, those numbers grow, up to the last.
constexpr uint64_t kIdleTurnsIfCovered = 2;
constexpr uint64_t kIdleTurns = 12;
constexpr uint64_t kIdleTurnsUnderDeadline = 2'000;
constexpr int kLongestDelegation = 8;

Registers results_of(Pairing& pairing, const std::array<const Object*, 2>& versions,
                     int depth = 0) {
  const Code::Results a = pairing.code(0).results(*versions[0]);
  const Code::Results b = pairing.code(1).results(*versions[1]);
  // What a changed instruction leaves unused says nothing of the function.
  const bool trusts_second = pairing.kinship() != Kinship::kLayout;
  const Registers own = trusts_second ? a.sure | b.sure | (a.likely & b.likely) : a.likely;
  const Object* first = pairing.code(0).delegate(*versions[0]);
  const Object* second = pairing.code(1).delegate(*versions[1]);
  const Match* match = first != nullptr ? pairing.match(0, *first) : nullptr;
  if (match == nullptr || match->objects[1] != second || depth == kLongestDelegation) return own;
  return own | results_of(pairing, match->objects, depth + 1);
}

Subject subject_for(Pairing& pairing, const std::string& name, const Signatures* signatures) {
  const Abi& abi = abi_of(pairing.isa());
  Subject subject{name, {pairing.image(0).named(name), pairing.image(1).named(name)}};
  if (signatures != nullptr && signatures->contains(name))
    subject.signature = &signatures->at(name);
  for (const int side : {0, 1}) {
    const Object& version = *subject.versions[side];
    subject.more_arguments |= pairing.code(side).parameters(version) & abi.more_arguments;
    for (const Site* site : pairing.code(side).body(version).sites)
      subject.uses_floats |=
          abi.float_result != 0 && (site->reads | site->writes) >> abi.float_result != 0;
  }
  if (subject.signature != nullptr && subject.signature->result) {
    const std::vector<Word>& words = *subject.signature->result;
    for (size_t i = 0; i < words.size(); ++i)
      subject.results.emplace_back(abi.arguments[i], known_bits(words[i]));
    return subject;
  }
  const Registers results = results_of(pairing, subject.versions);
  for (int number = 0; number < kRegisters; ++number) {
    if (bit(results, number)) subject.results.emplace_back(number, 64);
  }
  return subject;
}

class Comparer {
 public:
  Comparer(Pairing& pairing, const CompareOptions& options)
      : pairing_(pairing),
        options_(options),
        bench_(pairing),
        side_(options.signatures != nullptr ? 1 : 0) {}

  pb::Comparison compare() {
    choose_functions();
    // What is the same byte for byte needs no more than its first turn, while others are at hand.
    for (const bool changed : {true, false}) {
      for (Task& task : tasks_) {
        if (task.changed == changed) take_turn(task);
      }
    }
    const bool any_changed = std::ranges::any_of(tasks_, &Task::changed);
    for (uint64_t patience = kIdleTurns; !is_over(); patience *= 4) {
      for (bool any = true; std::exchange(any, false);) {
        for (Task& task : tasks_) {
          if (is_over() || (any_changed && !task.changed) || !is_open(task, patience)) continue;
          take_turn(task);
          any = true;
        }
      }
      if (!options_.deadline || patience > kIdleTurnsUnderDeadline) break;
    }
    pb::Comparison comparison;
    for (const Task& task : tasks_) *comparison.add_functions() = result_of(task);
    return comparison;
  }

 private:
  struct Task {
    std::string name;
    const Object* counted = nullptr;
    /// Null if the first file does not have the function.
    std::unique_ptr<Explorer> explorer{};
    const Site* lacking = nullptr;
    bool changed = false;
  };

  void add(const std::string& name) {
    const Object* first = pairing_.image(0).named(name);
    const Object* second = pairing_.image(1).named(name);
    if (second == nullptr || !second->is_function) return;
    const bool has_both = first != nullptr && first->is_function;
    if (!has_both && options_.signatures == nullptr) return;
    Task& task = tasks_.emplace_back(Task{name, side_ == 0 ? first : second});
    if (!has_both) return;
    task.lacking = pairing_.code(0).body(*first).lacking;
    if (task.lacking == nullptr) task.lacking = pairing_.code(1).body(*second).lacking;
    task.changed = has_change(pairing_, *first);
    task.explorer =
        std::make_unique<Explorer>(bench_, subject_for(pairing_, name, options_.signatures));
  }

  void choose_functions() {
    for (const std::string& name : options_.functions) add(name);
    if (options_.signatures != nullptr || !options_.functions.empty()) return;
    for (const auto& [name, symbol] : pairing_.image(0).names()) {
      const auto other = pairing_.image(1).names().find(name);
      if (!symbol.object->is_function || symbol.object->is_shared ||
          other == pairing_.image(1).names().end())
        continue;
      if ((symbol.global && other->second.global) ||
          (pairing_.kinship() == Kinship::kLayout && has_change(pairing_, *symbol.object)))
        add(name);
    }
  }

  const Body& body_of(const Task& task) { return pairing_.code(side_).body(*task.counted); }
  uint64_t turn_of(const Task& task) {
    return kStepsOfTurn + kStepsForEachInstruction * body_of(task).own;
  }

  [[nodiscard]] uint64_t least_first_turn() const {
    return std::min(kStepsOfFirstTurn, kStepsOfFirstTurns / tasks_.size());
  }

  [[nodiscard]] bool is_over() const {
    if (options_.deadline) return Clock::now() >= *options_.deadline;
    return steps_ >= (pairing_.kinship() == Kinship::kIr ? kMostStepsOfIr : kMostSteps);
  }

  bool is_open(const Task& task, uint64_t patience) {
    if (!task.explorer || task.explorer->difference()) return false;
    const bool is_covered = std::ranges::all_of(body_of(task).blocks, &Site::covered);
    const uint64_t turns =
        is_covered && !task.changed ? patience * kIdleTurnsIfCovered / kIdleTurns : patience;
    return task.explorer->idle_steps() < turns * turn_of(task);
  }

  void take_turn(Task& task) {
    if (!task.explorer) return;
    if (options_.progress) options_.progress(task.name);
    const uint64_t before = task.explorer->steps();
    task.explorer->explore(before == 0 ? std::max(turn_of(task), least_first_turn())
                                       : turn_of(task));
    steps_ += task.explorer->steps() - before;
  }

  /// Shared code counts for the first function that uses it.
  void count_bytes(const Object& function, pb::FunctionComparison& result) {
    if (!counted_.insert(&function).second) return;
    const Body& body = pairing_.code(side_).body(function);
    for (size_t i = 0; i < body.own; ++i) {
      result.set_bytes(result.bytes() + body.sites[i]->size);
      if (body.sites[i]->covered) result.set_bytes_run(result.bytes_run() + body.sites[i]->size);
    }
    for (const Object* callee : body.callees) {
      if (callee->is_shared && callee->names[0].find("OUTLINED_") != std::string::npos)
        count_bytes(*callee, result);
    }
  }

  pb::FunctionComparison result_of(const Task& task) {
    pb::FunctionComparison result;
    result.set_name(task.name);
    result.set_blocks(body_of(task).blocks.size());
    result.set_blocks_run(std::ranges::count_if(body_of(task).blocks, &Site::covered));
    count_bytes(*task.counted, result);
    result.set_verdict("unknown");
    const Explorer* explorer = task.explorer.get();
    if (explorer == nullptr) {
      result.set_reason("the reference does not have it");
      return result;
    }
    result.set_runs(explorer->runs());
    if (const auto& difference = explorer->difference()) {
      result.set_verdict("differs");
      result.set_input(difference->input);
      result.set_first(difference->deeds[0]);
      result.set_second(difference->deeds[1]);
    } else if (const Site* lacking = task.lacking != nullptr ? task.lacking : explorer->lacking()) {
      result.set_reason(describe_lack(*lacking, pairing_.isa()));
    } else if (!explorer->doubtful_input().empty()) {
      result.set_reason("they differ if " + explorer->doubtful_input() +
                        ", but nothing shows that its type allows that");
    } else if (explorer->runs() == 0) {
      result.set_reason(std::string("no run could be compared: ") + explorer->obstacle());
    } else {
      result.set_verdict("same");
    }
    return result;
  }

  Pairing& pairing_;
  const CompareOptions& options_;
  Bench bench_;
  /// The file whose blocks and bytes are counted.
  int side_;
  std::vector<Task> tasks_;
  uint64_t steps_ = 0;
  std::set<const Object*> counted_;
};

}  // namespace

pb::Comparison compare_images(const Image& first, const Image& second,
                              const CompareOptions& options) {
  Pairing pairing(first, second, options.by_two_compilers ? nullptr : options.signatures);
  pairing.guesses_arguments = !options.by_two_compilers;
  return Comparer(pairing, options).compare();
}

}  // namespace optswarm::emulator
