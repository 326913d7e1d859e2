// The places in a program's machine code that a rule could be about.
#pragma once

#include <deque>

#include "machine/arch/encoder.h"
#include "machine/runs.h"
#include "rules/rule.h"

namespace optswarm::machine {

class Windows {
 public:
  /// Some steps of a run, in their order.
  struct Choice {
    size_t run;
    llvm::SmallVector<uint8_t, rules::kLongestWindow> steps{};
    Run::Steps set = 0;
    rules::Sequence code{};
  };

  /// The functions must have rules for their instruction set.
  explicit Windows(const Functions& functions);

  /// Calls `visit` for each choice that begins with this step, whose instructions can be brought
  /// together and have to do with each other. A choice for which it returns false is not extended.
  void for_each(size_t run, int first, llvm::function_ref<bool(const Choice&)> visit) const;
  /// What it would be in this order of its run.
  [[nodiscard]] rules::Window window_of(const Choice& choice, const Run::Order& order) const;

  const rules::InstructionSet& set;
  const RegisterFile file;
  const Encoder encoder;
  std::deque<Run> runs;

 private:
  [[nodiscard]] std::optional<rules::Instance> instance_of(const Unit& unit);
  void add_run(std::span<const Unit> units, bool has_end, const LiveRegisters& live);
  void extend(const Choice& choice, RegisterSet written,
              llvm::function_ref<bool(const Choice&)> visit) const;

  /// By run and step; nothing for an instruction that no rule may touch.
  std::vector<std::vector<std::optional<rules::Instance>>> instances_;
  llvm::DenseMap<uint64_t, std::optional<rules::Instance>> decoded_;
};

}  // namespace optswarm::machine
