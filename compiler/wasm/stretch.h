// A run of instructions without a branch, seen as a stub and a call of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "check/wasm/instructions.h"

namespace optswarm::wasm {

/// An instruction, with what a stretch has to know of it.
struct Step {
  Instruction instruction;
  /// None if no stub may have it. For a local's instruction, `parameters` is the local's type.
  std::optional<Signature> effect;
  /// What it will take in the end.
  int bytes = 0;
  bool is_in_loop = false;
};

std::vector<Step> steps_of(const Function& function, const Module& module);

/// The stub's parameters are the values that the stretch finds on the stack, and then the locals
/// that it reads. It returns the one value that the stretch leaves, on the stack or in a local.
class Stretch {
 public:
  /// Bit N of `passed` makes the Nth `i32.const` a parameter too.
  explicit Stretch(uint32_t passed) : passed_(passed) {}

  /// Returns false if no stub can go on with `step`. The stretch is of no use then. The step has to
  /// outlive it.
  bool add(const Step& step);

  /// Whether a stub may end here.
  [[nodiscard]] bool is_whole() const;
  /// Stretches with one hash can share a stub.
  [[nodiscard]] uint64_t hash() const { return hash_; }
  [[nodiscard]] int constants() const { return constants_; }
  /// Its bytes, less those that stand around a call of the stub.
  [[nodiscard]] int saved() const { return saved_; }

  [[nodiscard]] Signature signature() const;
  /// Without its type.
  [[nodiscard]] Function stub() const;
  [[nodiscard]] std::string call(uint32_t stub) const;

 private:
  /// A local or a constant of the caller's, which is a local in the stub.
  struct Variable {
    /// The first instruction that names it.
    const Instruction* first;
    char type;
    [[nodiscard]] bool is_parameter() const;
  };
  struct Part {
    const Instruction* instruction;
    /// Among `variables_`, or -1.
    int variable;
  };

  bool add_local(const Step& step);
  int variable_for(const Instruction& instruction, char type);
  bool apply(const Signature& effect);
  /// Returns the type of the value, or kAnyType if that is unknown.
  char pop(char type);
  [[nodiscard]] size_t index_in_stub(int variable) const;
  void mix(uint64_t value);

  uint32_t passed_;
  std::vector<Part> parts_;
  std::vector<Variable> variables_;
  /// The variable that it writes, or -1.
  int written_ = -1;
  Types found_;
  Types stack_;
  uint64_t hash_ = 0;
  int constants_ = 0;
  int saved_ = 0;
};

}  // namespace optswarm::wasm
