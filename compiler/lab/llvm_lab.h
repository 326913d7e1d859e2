#pragma once

#include <llvm/ADT/StringMap.h>

#include <memory>

#include "check/ir/compare.h"
#include "compiler/choices/choices.h"
#include "compiler/emit/toolchain.h"
#include "compiler/guards/stack_limits.h"
#include "compiler/ir/extract.h"
#include "compiler/ir/features.h"
#include "compiler/ir/ir_hash.h"
#include "system/lru_cache.h"

namespace optswarm {

/// Function scope on LLVM. A function is taken into a module of its own, and every action runs
/// with fresh analyses on ordered use lists. So its hash is its whole state, and bounded caches of
/// transitions, of states and of sizes can stand in for passes and for the code generator.
class LlvmLab final : public FunctionLab {
 public:
  explicit LlvmLab(Toolchain& tools);

  const Split& select(const pb::ModulePlan& plan) override;
  std::string code_of(const std::string& function) override;
  bool select_alone(const pb::ModulePlan& plan, const pb::FunctionPlan& function,
                    const std::string& code) override;
  Trace run(const std::string& function, const pb::Genome& genome) override;
  int64_t measure(const std::string& function, const pb::Genome& genome) override;
  Vetted vet(const std::string& function, const pb::Genome& genome) override;

 private:
  using State = FunctionFacts;
  struct Root {
    LoneFunction code;
    State state;
  };
  struct Parts {
    Split split;
    llvm::StringMap<Root> roots;
  };
  /// A way through a function's states, with the code of one of them in hand.
  struct Walk {
    const Root* root = nullptr;
    std::vector<State> states;
    /// actions[i] leads from states[i] to states[i + 1], which differs from it.
    std::vector<uint32_t> actions;
    LoneFunction code;
    size_t code_at = 0;
  };

  using Digests = std::map<std::string, uint64_t>;

  void select_flags(const pb::ModulePlan& plan);

  [[nodiscard]] const Root& root_of(const std::string& function) const;
  /// A copy of the program, ready for a plan's module passes.
  std::unique_ptr<llvm::Module> begin(const CallChoices& calls);
  Digests kept_digests(const llvm::Module& module);
  /// The program after a plan's module passes. It holds until the next call.
  llvm::Module& after_head(const pb::ModulePlan& plan);
  std::shared_ptr<Parts> split(const pb::ModulePlan& plan);
  Walk walk(const std::string& function, const pb::Genome& genome, std::vector<bool>* changed);
  State step(Walk& walk, uint32_t action);
  /// Puts the code of the walk's last state in hand.
  void catch_up(Walk& walk);
  void apply(uint32_t action, const LoneFunction& code);
  /// The function after the first `steps` of a walk's actions.
  LoneFunction code_after(const Walk& walk, size_t steps);
  const check::LoneComparison& compared(const Walk& walk, size_t from, size_t to);
  /// The step of a walk that has to go, if any.
  std::optional<size_t> step_at_fault(const Walk& walk, std::optional<pb::Crash>& fault);
  void keep(const State& state, LoneFunction code);

  Toolchain& tools_;
  Context context_;
  /// Only once module passes are needed.
  std::unique_ptr<llvm::Module> input_;
  IrHasher hasher_;
  PassRunner runner_;
  StackLimits limits_;
  /// The Features without which each of the catalog's attributes does nothing.
  std::vector<uint32_t> attribute_needs_;
  bool chooses_conventions_;
  std::optional<Digests> kept_;
  /// Trials of conventions all start from the same of these.
  LruCache<uint64_t, std::unique_ptr<llvm::Module>> headed_{2};
  std::shared_ptr<Parts> parts_;
  CodeGenerator::Flags flags_;
  LruCache<uint64_t, std::shared_ptr<Parts>> splits_;
  /// Each of one function that came as bitcode, by its hash.
  LruCache<uint64_t, std::shared_ptr<Parts>> pieces_;
  LruCache<uint64_t, State> transitions_;
  LruCache<uint64_t, LoneFunction> snapshots_;
  LruCache<uint64_t, int64_t> sizes_;
  LruCache<uint64_t, check::LoneComparison> comparisons_{20'000};
};

/// The bytes that `code` adds to an object. It spoils `code`.
int64_t size_alone(Toolchain& tools, const LoneFunction& code, const CodeGenerator::Flags& flags);

}  // namespace optswarm
