#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/Module.h>

#include <vector>

#include "machine/conventions.h"

namespace optswarm {

/// Estimates the copies between registers that a module's calls need, from the IR alone. It is
/// quick enough to rate every convention of every function.
class MoveModel {
 public:
  /// Every function begins with the usual convention.
  explicit MoveModel(const llvm::Module& module);

  void set(const llvm::Function& function, const machine::Convention& convention);
  /// In the function and its callers, in quarters of a copy.
  [[nodiscard]] int cost_around(const llvm::Function& function) const;
  /// From now on a function that may be in a recursion saves no further register, if its frame
  /// would grow by more than those.
  void spare_recursions() { spares_recursions_ = true; }

 private:
  using Places = std::array<uint8_t, machine::Convention::kUsual>;
  struct Pass {
    int call;
    unsigned position;
    /// No other call comes between the value's making and this one.
    bool fresh;
  };
  /// An argument of the function, or something that it passes.
  struct Value {
    enum class Source : uint8_t { kArgument, kResult, kComputed };
    Source source = Source::kComputed;
    unsigned position = 0;
    std::vector<Pass> passes{};
    /// The calls after which it is still needed.
    std::vector<int> outlives{};
  };
  struct Call {
    /// A place in bodies_. The first has the usual convention, for unknown callees.
    int callee = 0;
    /// Places in Body::values; -1 for what is made anew for each call.
    std::array<int, machine::Convention::kUsual> arguments{-1, -1, -1, -1};
  };
  struct Body {
    Places places{0, 1, 2, 3};
    std::vector<Call> calls{};
    std::vector<Value> values{};
    std::vector<int> callers{};
    /// It needs no frame as long as its calls stay tail calls.
    bool only_tail_calls = true;
    bool may_recur = false;
    bool has_large_frame = false;
  };
  class Reader;

  [[nodiscard]] int cost(const Body& body) const;
  [[nodiscard]] int cost(const Body& body, int value) const;

  llvm::DenseMap<const llvm::Function*, int> numbers_;
  std::vector<Body> bodies_;
  bool spares_recursions_ = false;
};

}  // namespace optswarm
