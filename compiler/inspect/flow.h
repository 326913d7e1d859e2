// Follows the stack pointer and the saved registers through the code of a linked file.
//
// It needs only symbols, so it is the same for a stock link, for ours and for a library's assembly.
// Shared code counts as part of each function that uses it: a call of a stub is walked through, and
// a jump to one is followed, as is running on into one.
#pragma once

#include <map>

#include "compiler/inspect/state.h"

namespace optswarm::inspect {

/// What the code from one address does until it returns.
struct Routine {
  /// A call of another function, or a jump or running on into one.
  struct Edge {
    uint64_t target;
    /// The bytes of stack that are in use meanwhile.
    int64_t depth;
    bool is_call;
    /// Of a call, also through a stub: the address that the callee returns to.
    uint64_t back = 0;
  };
  /// A place of its own function from which it enters shared code.
  struct Way {
    /// Where it runs on, this is the end of the function.
    uint64_t address;
    uint64_t target;
    /// Of a call; a far jump of Thumb-1 has only the second.
    int link = kNoRegister;
    uint64_t back = 0;
  };

  /// The most bytes of stack that it takes itself, shared code included.
  int64_t frame = 0;
  std::vector<Edge> edges{};
  std::vector<Way> ways{};
  bool returns = false;
  /// It calls or jumps through a pointer, or to where the file has no function.
  bool is_indirect = false;
  /// It does so by a tail call.
  bool may_jump_anywhere = false;
  /// Its stack pointer could not be followed everywhere.
  bool is_dynamic = false;
  bool ends_interrupt = false;
  bool signs_return_address = false;
};

struct Point {
  State before;
  /// Of a call: what holds for the caller's frame while an unwinder is in the callee.
  std::optional<State> during{};
};

/// Each instruction that a routine reaches, without the shared code that it calls.
using Trace = std::map<uint64_t, Point>;

class Flow {
 public:
  /// `file` must outlive it.
  explicit Flow(const CodeFile& file) : file_(file) {}

  [[nodiscard]] const CodeFile& file() const { return file_; }
  /// It stays valid.
  const Routine& routine(uint64_t address);
  /// For a call that leaves its return address in `link`.
  Trace trace(uint64_t address, int link);

 private:
  class Tracer;

  bool may_return(uint64_t address);

  const CodeFile& file_;
  std::map<uint64_t, Routine> routines_;
  std::set<uint64_t> open_;
};

}  // namespace optswarm::inspect
