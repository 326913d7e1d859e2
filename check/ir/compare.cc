#include "check/ir/compare.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>

#include <cmath>
#include <list>
#include <set>

#include "check/ir/explorer.h"
#include "check/ir/witnesses.h"
#include "system/text.h"

namespace optswarm::check {
namespace {

/// A function's share of a fixed check, in instructions run: so many, and so many for each of its
/// own.
constexpr uint64_t kLeastWork = 12'000;
constexpr uint64_t kWorkPerInstruction = 200;
/// Runs without news after which a fixed check goes on to the next function.
constexpr uint32_t kPatience = 48;
/// The most that a fixed check of a module does, which is 7 to 9 s of one core.
constexpr uint64_t kMostWork = 75'000'000;
/// A fixed check may do its functions' shares three times over, and so much for each instruction
/// that only the runs of a caller can reach. That leaves the largest linked benchmark just under
/// the most.
constexpr uint64_t kWorkPerInlined = 6'000;
/// Of that work, the most that goes to the program's own run.
constexpr uint64_t kOwnRunParts = 12;
/// The share of the first round. Each further one does twice as much.
constexpr double kFirstRound = 0.5;
constexpr int kFixedRounds = 7;
/// Rounds without a new block after which a fixed check gives a function up.
constexpr uint32_t kBarrenRounds = 3;
constexpr int kMostRounds = 13;
/// Runs that enter every callee get this much of what the others do in a round. They find less, but
/// they alone see a pass that is wrong about a callee.
constexpr double kUncutShare = 0.25;

uint64_t work_for(uint64_t instructions) { return kLeastWork + kWorkPerInstruction * instructions; }
uint64_t fuel_for(const llvm::Function& function) {
  return 1200 + 3 * function.getInstructionCount();
}

/// A block that only says that it cannot be reached is none to run.
bool can_run(const llvm::BasicBlock& block) {
  const bool stub = llvm::isa<llvm::UnreachableInst>(block.getTerminator()) &&
                    llvm::none_of(block, [](const llvm::Instruction& one) {
                      return llvm::isa<llvm::CallBase>(one);
                    });
  return !stub && (block.isEntryBlock() || !llvm::pred_empty(&block));
}

bool has_assembly(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    return call != nullptr && call->isInlineAsm();
  });
}

pb::FunctionComparison verdict_on(const llvm::Function& function, const Blocks& covered,
                                  llvm::ArrayRef<const Explorer*> explorers, std::string obstacle) {
  pb::FunctionComparison result;
  result.set_name(valid_utf8(function.getName()));
  for (const llvm::BasicBlock& block : function) {
    if (can_run(block)) result.set_blocks(result.blocks() + 1);
    if (can_run(block) && covered.contains(&block)) result.set_blocks_run(result.blocks_run() + 1);
  }
  for (const Explorer* explorer : explorers) {
    result.set_runs(result.runs() + explorer->compared);
    if (explorer->difference) {
      result.set_verdict("differs");
      result.set_input(valid_utf8(explorer->difference->input));
      result.set_first(valid_utf8(explorer->difference->difference.first));
      result.set_second(valid_utf8(explorer->difference->difference.second));
      return result;
    }
    if (obstacle.empty() && explorer == explorers[0]) obstacle = explorer->unsupported;
  }
  if (has_assembly(function)) obstacle = "assembly";
  if (!obstacle.empty()) {
    result.set_reason(valid_utf8("the check cannot run " + obstacle));
  } else if (result.blocks_run() == 0) {
    result.set_reason(
        !explorers.empty() && explorers[0]->work_done > 0
            ? "each run had undefined behaviour, or did not end"
            : "it was inlined or changed in signature, and no run of a caller came to it");
  }
  result.set_verdict(result.reason().empty() ? "same" : "unknown");
  return result;
}

class ModuleComparer {
 public:
  ModuleComparer(const llvm::Module& first, const llvm::Module& second,
                 const CompareOptions& options)
      : first_(first),
        options_(options),
        layout_(first, second, /*lone=*/false),
        code_(layout_),
        pairing_(code_),
        witnesses_(layout_, options.run_passes) {
    llvm::DenseSet<const llvm::Function*> seen;
    for (const llvm::Function& function : first) {
      if (!function.isDeclarationForLinker()) add_with_callees(function, seen);
    }
  }

  pb::Comparison compare() {
    run_rounds();
    llvm::DenseMap<const llvm::Function*, const Entry*> by_function;
    for (const Entry& entry : entries_) by_function[&entry.function] = &entry;
    pb::Comparison comparison;
    for (const llvm::Function& function : first_) {
      if (function.isDeclarationForLinker()) continue;
      const Entry& entry = *by_function[&function];
      llvm::SmallVector<const Explorer*, 2> explorers;
      for (const Explorer* one : {entry.explorer.get(), entry.uncut.get()}) {
        if (one != nullptr) explorers.push_back(one);
      }
      pb::FunctionComparison& result = *comparison.add_functions() =
          verdict_on(function, covered_, explorers, entry.obstacle);
      if (!entry.missing) continue;
      result.set_verdict("differs");
      result.clear_reason();
      result.set_first("exports it");
      result.set_second("lacks it, or has it with another type");
    }
    return comparison;
  }

 private:
  struct Entry {
    const llvm::Function& function;
    std::unique_ptr<Explorer> explorer{};
    /// Null if the other one cuts no call.
    std::unique_ptr<Explorer> uncut{};
    uint64_t work = 0;
    std::string obstacle{};
    bool missing = false;
  };

  [[nodiscard]] bool can_go_on() const {
    return work_done_ < most_work_ && (!options_.deadline || Clock::now() < *options_.deadline);
  }

  /// Does `work` with one of the entry's explorers.
  void use(const Entry& entry, Explorer& explorer, llvm::function_ref<void()> work) {
    // A search needs only one difference. A user is told of each that the first turns show.
    if (has_difference_ && !options_.deadline) return;
    if (options_.progress) options_.progress(entry.function.getName());
    const uint64_t before = explorer.work_done;
    work();
    work_done_ += explorer.work_done - before;
    has_difference_ |= explorer.difference.has_value();
  }

  void explore(const Entry& entry, Explorer& explorer, double share) {
    const double patience = (options_.deadline ? share : std::min(share, 1.0)) * kPatience;
    use(entry, explorer, [&] {
      explorer.explore(static_cast<uint64_t>(share * static_cast<double>(entry.work)),
                       static_cast<uint32_t>(std::ceil(patience)));
    });
  }

  void run_round(int round, double effort) {
    // Callers come first, since their runs tell how to start their callees.
    for (const Entry& entry : llvm::reverse(entries_)) {
      if (!entry.explorer || (round > 0 && !can_go_on())) continue;
      Explorer& explorer = *entry.explorer;
      // Later rounds go mostly to the functions that still have blocks to reach.
      const bool is_done = round > 0 && explorer.is_saturated();
      const uint32_t most_barren = is_done && !explorer.was_cut_short ? 1 : kBarrenRounds;
      if (options_.deadline || round < 2 || explorer.barren_rounds < most_barren)
        explore(entry, explorer, is_done ? std::sqrt(effort) : effort);
    }
    if (has_difference_ || (round > 0 && !options_.deadline)) return;
    for (const Entry& entry : llvm::reverse(entries_)) {
      if (entry.uncut && (round == 0 || can_go_on()))
        explore(entry, *entry.uncut, kUncutShare * effort);
    }
  }

  /// What is inlined into main may lie behind long loops, which only the program's own run gets by.
  void run_main(uint64_t fuel) {
    for (const Entry& entry : entries_) {
      if (entry.function.getName() != "main" || !entry.explorer || entry.explorer->is_saturated())
        continue;
      Explorer& explorer = entry.uncut ? *entry.uncut : *entry.explorer;
      use(entry, explorer, [&] { explorer.run_from_start(fuel); });
    }
  }

  void run_rounds() {
    uint64_t shares = 1;
    uint64_t inlined = 0;
    for (const Entry& entry : entries_) {
      shares += entry.work;
      if (!entry.explorer) inlined += entry.function.getInstructionCount();
    }
    const uint64_t fixed = std::min(kMostWork, 3 * shares + kWorkPerInlined * inlined);
    most_work_ = options_.deadline ? UINT64_MAX : fixed;
    double effort = kFirstRound * std::min(1.0, kMostWork / static_cast<double>(shares));
    // Under a deadline, each function is to have its turn soon.
    if (options_.deadline) effort /= 2;
    for (int round = 0; round < (options_.deadline ? kMostRounds : kFixedRounds) &&
                        (round == 0 || can_go_on()) && !has_difference_;
         ++round, effort *= 2) {
      run_round(round, effort);
      if (round == 1 && can_go_on() && !has_difference_) run_main(fixed / kOwnRunParts);
    }
  }

  /// Its own instructions, and those of the callees that only the runs of callers can reach.
  uint64_t size_with_callees(const llvm::Function& function) {
    llvm::DenseSet<const llvm::Function*> seen{&function};
    uint64_t instructions = function.getInstructionCount();
    for (std::vector open{&function}; !open.empty();) {
      const llvm::Function& next = *open.back();
      open.pop_back();
      for (const llvm::Function* callee : pairing_.callees_of(next)) {
        if (pairing_.of(callee) != nullptr || !seen.insert(callee).second) continue;
        instructions += callee->getInstructionCount();
        open.push_back(callee);
      }
    }
    return instructions;
  }

  /// Adds each function after its callees, as far as recursion allows.
  void add_with_callees(const llvm::Function& top, llvm::DenseSet<const llvm::Function*>& seen) {
    if (!seen.insert(&top).second) return;
    for (std::vector<std::pair<const llvm::Function*, size_t>> open{{&top, 0}}; !open.empty();) {
      auto& [function, done] = open.back();
      const auto& callees = pairing_.callees_of(*function);
      if (done == callees.size()) {
        if (!function->isDeclarationForLinker()) add(*function);
        open.pop_back();
      } else if (const llvm::Function* callee = callees[done++]; seen.insert(callee).second) {
        open.emplace_back(callee, 0);
      }
    }
  }

  void add(const llvm::Function& function) {
    Entry& entry = entries_.emplace_back(Entry{.function = function});
    try {
      code_.shape_of(function.getReturnType());
      code_.plan_of(function);
      Counterpart* pair = pairing_.of(&function);
      entry.missing = pair == nullptr && !function.isDiscardableIfUnused();
      if (pair == nullptr) return;
      // A larger function has both more ways and longer runs.
      const uint64_t size = size_with_callees(function);
      entry.work = work_for(size) + size * size / 16;
      const auto explorer_with = [&](const Cuts& cuts) {
        return std::make_unique<Explorer>(Trials(pairing_, *pair, cuts), fuel_for(function),
                                          covered_,
                                          std::bind_front(&Witnesses::is_possible, &witnesses_));
      };
      Cuts cuts(pairing_, *pair);
      entry.explorer = explorer_with(cuts);
      if (cuts.is_empty()) return;
      cuts.open_all();
      entry.uncut = explorer_with(cuts);
    } catch (const Stop& stop) {
      entry.obstacle = stop.detail;
    }
  }

  const llvm::Module& first_;
  const CompareOptions& options_;
  Layout layout_;
  Code code_;
  Pairing pairing_;
  Blocks covered_;
  uint64_t work_done_ = 0;
  uint64_t most_work_ = 0;
  std::list<Entry> entries_;
  Witnesses witnesses_;
  bool has_difference_ = false;
};

/// Tells a block from those that a pass has changed, well enough to ask that the others be run.
uint64_t outline_of(const llvm::BasicBlock& block) {
  uint64_t outline = 0;
  for (const llvm::Instruction& instruction : block) {
    outline = mix(outline, instruction.getOpcode());
    for (const llvm::Value* operand : instruction.operand_values()) {
      const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(operand);
      outline =
          mix(outline, integer != nullptr ? integer->getLimitedValue() : operand->getValueID());
    }
  }
  return outline;
}

}  // namespace

pb::Comparison compare_modules(const llvm::Module& first, const llvm::Module& second,
                               const CompareOptions& options) {
  return ModuleComparer(first, second, options).compare();
}

LoneComparison compare_functions(const llvm::Function& first, const llvm::Function& second) {
  const Layout layout(*first.getParent(), *second.getParent(), /*lone=*/true);
  Code code(layout);
  Blocks covered;
  try {
    code.plan_of(first);
  } catch (const Stop& stop) {
    return {.result = verdict_on(first, covered, {}, stop.detail)};
  }
  Pairing pairing(code, first, second);
  Explorer explorer(Trials(pairing, *pairing.of(&first), Cuts()), fuel_for(first), covered,
                    [](const auto&...) { return true; });
  explorer.explore(work_for(first.getInstructionCount()), kPatience);
  std::multiset<uint64_t> unchanged;
  for (const llvm::BasicBlock& block : second) unchanged.insert(outline_of(block));
  std::multiset<uint64_t> before;
  for (const llvm::BasicBlock& block : first) before.insert(outline_of(block));
  const bool seen = before != unchanged;
  const bool ran_changes = llvm::all_of(first, [&](const llvm::BasicBlock& block) {
    const uint64_t outline = outline_of(block);
    return covered.contains(&block) || !can_run(block) ||
           (seen && unchanged.count(outline) >= before.count(outline));
  });
  return {.result = verdict_on(first, covered, {&explorer}, ""),
          .ran_changes = ran_changes && !has_assembly(first)};
}

}  // namespace optswarm::check
