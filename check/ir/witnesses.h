// Asks stock passes whether the program can have an input.
//
// An internal function's arguments and an internal variable's values may be ones that the program
// never has, and that passes rightly rule out. If stock passes rule them out too, a difference on
// them is none. The passes run only when there is a difference to ask about.
#pragma once

#include <llvm/ADT/StringMap.h>

#include "check/ir/trial.h"

namespace optswarm::check {

class Witnesses {
 public:
  using RunPasses = std::function<void(const std::string&, llvm::Module&)>;

  Witnesses(const Layout& layout, RunPasses run_passes)
      : layout_(layout), run_passes_(std::move(run_passes)) {}

  /// For a `trial` that has shown a difference.
  bool is_possible(const Trials& trials, const Input& input, const Trial& trial, uint64_t fuel);

 private:
  /// The first version after stock passes.
  struct Witness {
    Witness(const llvm::Module& first, std::unique_ptr<llvm::Module> changed)
        : module(std::move(changed)),
          layout(first, *module, /*lone=*/false),
          code(layout),
          pairing(code) {}

    std::unique_ptr<llvm::Module> module;
    Layout layout;
    Code code;
    Pairing pairing;
  };

  Witness& witness(size_t number);
  /// Whether each internal variable began with a value that the second version may store in it.
  bool has_possible_variables(const Trial& trial);
  void find_ranges();

  const Layout& layout_;
  RunPasses run_passes_;
  std::array<std::unique_ptr<Witness>, 4> witnesses_;
  /// By the variable's name.
  std::optional<llvm::StringMap<llvm::ConstantRange>> ranges_;
};

}  // namespace optswarm::check
