#include "check/ir/compare.h"

#include <llvm/IR/CFG.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <cmath>
#include <list>
#include <set>

#include "check/ir/explorer.h"
#include "system/text.h"

namespace optswarm::check {
namespace {

/// A function's share of a fixed check, in instructions run: so many, and so many for each of its
/// own.
constexpr uint64_t kLeastWork = 12'000;
constexpr uint64_t kWorkPerInstruction = 200;
/// Runs without news after which a fixed check goes on to the next function.
constexpr uint32_t kPatience = 48;
/// Under a deadline, the first round does less, and each further one twice as much.
constexpr double kFirstRound = 0.25;
constexpr int kMostRounds = 13;

/// Stock passes that learn from a function's callers. None of the first two inlines.
constexpr std::array kWitnesses{
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>),ipsccp,globalopt,"
    "function(instcombine<no-verify-fixpoint>,simplifycfg,gvn),cgscc(function-attrs),ipsccp,"
    "globalopt",
    "function(sroa),ipsccp,cgscc(function-attrs,argpromotion),deadargelim,ipsccp", "default<Oz>",
    "lto<O2>"};

uint64_t work_for(const llvm::Function& function) {
  return kLeastWork + kWorkPerInstruction * function.getInstructionCount();
}

bool have_one_signature(Code& code, const llvm::Function& first, const llvm::Function& second) {
  const auto alike = [&](llvm::Type* one, llvm::Type* other) {
    return std::ranges::equal(code.shape_of(one), code.shape_of(other), {}, &Leaf::type,
                              &Leaf::type);
  };
  return first.arg_size() == second.arg_size() &&
         alike(first.getReturnType(), second.getReturnType()) &&
         llvm::all_of(first.args(), [&](const llvm::Argument& argument) {
           const llvm::Argument& other = *second.getArg(argument.getArgNo());
           return alike(argument.getType(), other.getType()) &&
                  argument.hasByValAttr() == other.hasByValAttr();
         });
}

/// Whether `second` has stopped looking at an argument for which its callers pass a constant.
bool is_specialised(const llvm::Function& first, const llvm::Function& second) {
  return second.hasLocalLinkage() && !second.hasAddressTaken() &&
         llvm::any_of(second.args(), [&](const llvm::Argument& argument) {
           return argument.use_empty() && !first.getArg(argument.getArgNo())->use_empty() &&
                  llvm::all_of(second.users(), [&](const llvm::User* user) {
                    const auto* call = llvm::dyn_cast<llvm::CallBase>(user);
                    return call == nullptr || call->getFunction() == &second ||
                           llvm::isa<llvm::Constant>(call->getArgOperand(argument.getArgNo()));
                  });
         });
}

/// Whether `second` is given what an argument of `first` points at, which may be of the same type.
/// argpromotion names such an argument so.
bool is_promoted(const llvm::Function& first, const llvm::Function& second) {
  return second.hasLocalLinkage() &&
         llvm::any_of(second.args(), [&](const llvm::Argument& argument) {
           return argument.getName().contains(".val") &&
                  argument.getName() != first.getArg(argument.getArgNo())->getName();
         });
}

/// The function of `module` that can stand in for `function`, or null.
const llvm::Function* counterpart(Code& code, const llvm::Function& function,
                                  const llvm::Module& module) {
  const llvm::GlobalValue* named =
      function.hasName() ? module.getNamedValue(function.getName()) : nullptr;
  const auto* other = named != nullptr
                          ? llvm::dyn_cast_or_null<llvm::Function>(named->getAliaseeObject())
                          : nullptr;
  return other != nullptr && !other->isDeclaration() &&
                 have_one_signature(code, function, *other) && !is_specialised(function, *other) &&
                 !is_promoted(function, *other)
             ? other
             : nullptr;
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
                                  const Explorer* explorer, std::string obstacle) {
  pb::FunctionComparison result;
  result.set_name(valid_utf8(function.getName()));
  for (const llvm::BasicBlock& block : function) {
    if (can_run(block)) result.set_blocks(result.blocks() + 1);
    if (can_run(block) && covered.contains(&block)) result.set_blocks_run(result.blocks_run() + 1);
  }
  if (explorer != nullptr) result.set_runs(explorer->compared);
  if (explorer != nullptr && explorer->difference) {
    result.set_verdict("differs");
    result.set_input(valid_utf8(explorer->difference->input));
    result.set_first(valid_utf8(explorer->difference->difference.first));
    result.set_second(valid_utf8(explorer->difference->difference.second));
    return result;
  }
  if (explorer != nullptr && !explorer->unsupported.empty()) obstacle = explorer->unsupported;
  if (has_assembly(function)) obstacle = "assembly";
  if (!obstacle.empty()) {
    result.set_reason(valid_utf8("the check cannot run " + obstacle));
  } else if (result.blocks_run() == 0) {
    result.set_reason(
        explorer != nullptr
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
        second_(second),
        options_(options),
        layout_(first, second, /*lone=*/false),
        code_(layout_) {
    for (const llvm::Function& function : first) {
      if (!function.isDeclarationForLinker()) add(function);
    }
  }

  pb::Comparison compare() {
    double effort = options_.deadline ? kFirstRound : 1;
    for (int round = 0; round < (options_.deadline ? kMostRounds : 1) &&
                        (round == 0 || has_time()) && !has_difference();
         ++round, effort *= 2) {
      for (Entry& entry : entries_) {
        if (!entry.explorer || (round > 0 && !has_time())) continue;
        if (options_.progress) options_.progress(entry.function.getName());
        // Later rounds go mostly to the functions that still have blocks to reach.
        const double share =
            round > 1 && entry.explorer->is_saturated() ? std::sqrt(effort) : effort;
        entry.explorer->explore(static_cast<uint64_t>(share * static_cast<double>(entry.work)),
                                static_cast<uint32_t>(share * kPatience));
      }
    }
    pb::Comparison comparison;
    for (const Entry& entry : entries_) {
      pb::FunctionComparison& result = *comparison.add_functions() =
          verdict_on(entry.function, covered_, entry.explorer.get(), entry.obstacle);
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
    uint64_t work = 0;
    std::string obstacle{};
    bool missing = false;
  };

  /// The first version after stock passes.
  struct Witness {
    Witness(const llvm::Module& first, std::unique_ptr<llvm::Module> changed)
        : module(std::move(changed)), layout(first, *module, /*lone=*/false), code(layout) {}

    std::unique_ptr<llvm::Module> module;
    Layout layout;
    Code code;
  };

  [[nodiscard]] bool has_time() const {
    return !options_.deadline || Clock::now() < *options_.deadline;
  }

  [[nodiscard]] bool has_difference() const {
    return llvm::any_of(
        entries_, [](const Entry& entry) { return entry.explorer && entry.explorer->difference; });
  }

  /// Its own work, and that for the callees which can be reached only through it.
  uint64_t work_with_callees(const llvm::Function& function) {
    std::set<const llvm::Function*> seen{&function};
    uint64_t instructions = 0;
    for (std::vector open{&function}; !open.empty();) {
      const llvm::Function& next = *open.back();
      open.pop_back();
      for (const llvm::Instruction& instruction : llvm::instructions(next)) {
        const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
        if (callee == nullptr || callee->isDeclaration() || !seen.insert(callee).second ||
            counterpart(code_, *callee, second_) != nullptr)
          continue;
        instructions += callee->getInstructionCount() / std::min(callee->getNumUses(), 8U);
        open.push_back(callee);
      }
    }
    return work_for(function) + kWorkPerInstruction * instructions;
  }

  void add(const llvm::Function& function) {
    Entry& entry = entries_.emplace_back(Entry{.function = function});
    try {
      const llvm::Function* other = counterpart(code_, function, second_);
      entry.missing = other == nullptr && !function.isDiscardableIfUnused();
      if (other == nullptr) return;
      code_.plan_of(function);
      entry.work = work_with_callees(function);
      entry.explorer = std::make_unique<Explorer>(
          code_, function, *other, covered_,
          [this, &function](const Input& input, const Trial& trial, uint64_t fuel) {
            return is_possible(function, input, trial, fuel);
          });
    } catch (const Stop& stop) {
      entry.obstacle = stop.detail;
    }
  }

  Witness& witness(size_t number) {
    if (!witnesses_[number]) {
      // A linker's passes follow the compiler's.
      auto module = llvm::CloneModule(number == 3 ? *witness(2).module : first_);
      options_.run_passes(kWitnesses[number], *module);
      witnesses_[number] = std::make_unique<Witness>(first_, std::move(module));
    }
    return *witnesses_[number];
  }

  /// An internal function's arguments and an internal variable's values may be ones that the
  /// program never has, and that passes rightly rule out. If stock passes do so too, the input is
  /// dropped.
  bool is_possible(const llvm::Function& function, const Input& input, const Trial& trial,
                   uint64_t fuel) {
    if ((!function.hasLocalLinkage() || function.hasAddressTaken()) && trial.assumed.empty())
      return true;
    for (size_t number = 0; number < kWitnesses.size(); ++number) {
      Witness& stock = witness(number);
      for (const std::string& name : trial.assumed) {
        const llvm::GlobalValue* variable = first_.getNamedValue(name);
        const Global* place = variable != nullptr
                                  ? stock.layout.at(stock.layout.address_of(*variable).word())
                                  : nullptr;
        if (place == nullptr || place->own || !place->varies) return false;
      }
      const llvm::Function* other = counterpart(stock.code, function, *stock.module);
      if (other != nullptr &&
          try_input(stock.code, function, *other, input, fuel).result != Trial::kSame)
        return false;
    }
    return true;
  }

  const llvm::Module& first_;
  const llvm::Module& second_;
  const CompareOptions& options_;
  Layout layout_;
  Code code_;
  Blocks covered_;
  std::list<Entry> entries_;
  std::array<std::unique_ptr<Witness>, kWitnesses.size()> witnesses_;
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
    return {.result = verdict_on(first, covered, nullptr, stop.detail)};
  }
  Explorer explorer(code, first, second, covered,
                    [](const Input&, const Trial&, uint64_t) { return true; });
  explorer.explore(work_for(first), kPatience);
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
  return {.result = verdict_on(first, covered, &explorer, ""),
          .ran_changes = ran_changes && !has_assembly(first)};
}

}  // namespace optswarm::check
