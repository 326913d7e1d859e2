#pragma once

#include <llvm/ADT/DenseSet.h>

#include <memory>

#include "compiler/emit/toolchain.h"
#include "compiler/ir/ir_hash.h"
#include "system/lru_cache.h"

namespace optswarm {

/// A context with the input parsed into it, which sessions copy.
struct SessionOrigin {
  Context context;
  std::unique_ptr<llvm::Module> input;
  IrHasher hasher;
  /// How many modules were copied in it. A context never frees metadata, so it is not kept long.
  size_t copies = 0;
};

/// What the sessions of one program remember together.
struct SessionMemory {
  /// By function hash.
  LruCache<uint64_t, int64_t> sizes{100'000};
  /// By observation, such as "size_Oz".
  std::map<std::string, int64_t> baselines;
};

/// A whole module under a sequence of passes, with analyses kept as in one `opt` run. A pass is not
/// run on a function that lacks what it needs, or that it has left unchanged since its last change.
///
/// Some passes claim changes that they did not make. A search believes them, because hashes cost it
/// a tenth of its steps and states seldom recur; a client is told the truth.
class LlvmSession final : public CompilationSession {
 public:
  LlvmSession(Toolchain& tools, SessionMemory& memory, std::shared_ptr<SessionOrigin> origin,
              const llvm::Module& from);

  bool apply(uint32_t index) override;
  pb::Observation observe(const std::string& space) override;
  std::unique_ptr<CompilationSession> fork() override;
  /// "pipeline" runs the value, and gives all passes so far. "replay" runs the passes of an `opt`
  /// command, old or new, and gives the flags that no longer exist. "commandline" gives the stock
  /// command for the session so far. The default search's choices have their parts on lines:
  /// "function" takes a function and its passes, "attribute" a function and an attribute, and
  /// "inline" a caller, a callee, which call from 0, and "yes" or "no".
  std::string parameter(const std::string& key, const std::string& value) override;

  static std::vector<pb::ObservationSpace> spaces();

 private:
  using Actions = llvm::SmallDenseSet<uint32_t, 16>;

  /// What was found out about a function since it last changed, each at its first need.
  struct Known {
    std::optional<uint64_t> hash;
    std::optional<uint32_t> instructions;
    std::optional<uint32_t> features;
    /// The actions that did nothing to it.
    Actions idle;
  };

  uint64_t function_hash(const llvm::Function& function);
  uint64_t module_hash();
  bool may_change(const llvm::Function& function, const pb::Action& action, uint32_t index);
  bool apply_to_functions(const pb::Action& action, uint32_t index);
  bool apply_to_module(const pb::Action& action);
  void run_steps(const std::vector<std::string>& given);
  std::string open_choices();
  void choose(const std::string& kind, const std::string& value);
  PassRunner& runner();
  int64_t count_instructions();
  int64_t estimate_size();
  int64_t exact_size(const llvm::Module& module);
  int64_t baseline(const std::string& space);

  Toolchain& tools_;
  SessionMemory& memory_;
  std::shared_ptr<SessionOrigin> origin_;
  std::unique_ptr<llvm::Module> module_;
  /// After the module, so that its analyses go first.
  std::unique_ptr<PassRunner> runner_;
  llvm::DenseMap<const llvm::Function*, Known> functions_;
  /// The module passes that did nothing since the last change.
  Actions idle_;
  std::string pipeline_;
  /// So `pipeline_` is not all that was done.
  bool has_choices_ = false;
};

}  // namespace optswarm
