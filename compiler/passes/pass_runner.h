#pragma once

#include <llvm/IR/Module.h>
#include <llvm/IR/PassManager.h>

#include <memory>
#include <optional>
#include <string>

namespace llvm {
class TargetMachine;
}

namespace optswarm {

/// Runs pipelines as `opt` does, and keeps analyses from one run to the next. Every run parses its
/// text anew, because some passes carry state. It must forget a module before that is destroyed.
class PassRunner {
 public:
  enum class Level : uint8_t { kModule, kFunction };

  /// With `polly`, default pipelines have Polly's passes, if the option -polly is set too.
  explicit PassRunner(llvm::TargetMachine& machine, bool polly = false);
  PassRunner(const PassRunner&) = delete;
  PassRunner& operator=(const PassRunner&) = delete;
  ~PassRunner();

  /// From now on, cg-profile replaces what it has noted before. In `opt`, it breaks the module.
  void count_calls_anew();

  /// Returns whether the passes claim a change. Throws a usage Error if the text is not valid.
  bool run(const std::string& pipeline, llvm::Module& module);

  void run(llvm::ModulePassManager& passes, llvm::Module& module);

  /// Runs a function pipeline on each of `functions` as one `function(...)` adaptor would.
  /// `before` and `after` are told of each; `after` also whether the passes claim a change.
  void run(const std::string& pipeline, llvm::ArrayRef<llvm::Function*> functions,
           llvm::function_ref<void(llvm::Function&)> before,
           llvm::function_ref<void(llvm::Function&, bool)> after);

  /// Runs a function pipeline with no analyses before or after, so that its result depends on
  /// nothing but the function.
  void run_alone(const std::string& pipeline, llvm::Function& function);

  void forget();

  /// LLVM's objection to `pipeline`, if any.
  std::optional<std::string> objection(const std::string& pipeline, Level level);

  /// A module pipeline with its aliases and parameters written out.
  std::string expand(const std::string& pipeline);

  /// What `opt -print-passes` prints.
  std::string pass_listing();

 private:
  struct Managers;
  std::unique_ptr<Managers> managers_;
};

/// The stock command that runs `pipeline` on input.bc.
std::string opt_command(const std::string& pipeline);

}  // namespace optswarm
