// The proof for constants that functions load from each other's pools.
#pragma once

#include <map>

#include "check/proof/code.h"

namespace optswarm::proof {

/// What each instruction of a module finds at the constant among the code that it names.
class Literals {
 public:
  struct Value {
    /// There is one copy of each constant.
    const void* constant = nullptr;
    int64_t bytes = 0;
    /// It does not depend on where it lies.
    bool is_plain = false;

    bool operator==(const Value&) const = default;
  };

  Literals() = default;
  explicit Literals(llvm::ArrayRef<llvm::MachineFunction*> functions);

  /// Nothing if it names no constant that is there.
  [[nodiscard]] std::optional<Value> named_by(const Instruction& instruction) const;

 private:
  /// By Instruction::origin.
  std::map<const void*, Value> values_;
};

/// A function may lose constants, and its loads may go to other copies. Throws Error if anything
/// else has changed, or if an instruction would read another value. That a load reaches its
/// constant is for check/bytes to show.
void prove_literals(const Code& before, const Literals& old, const Code& after,
                    const Literals& now);

}  // namespace optswarm::proof
