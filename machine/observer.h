// Lets a checker see the machine code on both sides of each step of ours.
#pragma once

#include <llvm/Support/raw_ostream.h>

#include "machine/arch/instructions.h"

namespace llvm {
class Pass;
class VirtRegMap;
}  // namespace llvm

namespace optswarm::machine {

/// In the order in which they come.
enum class Step : uint8_t {
  kConventions,
  kRegisters,
  /// LLVM makes the prologue and the epilogues of a function that has choices.
  kFrame,
  kBlockOrder,
  /// Instructions change places, and values change registers. No stub is made.
  kArranging,
  /// Rules put shorter code in the place of a few instructions.
  kRewriting,
  /// Shared frames, lining up arguments, and outlining.
  kSharing,
  /// The order of the functions, and packing.
  kPacking,
  kLiterals,
  /// What keeps the entries of the call-site table. It is the last that changes a function.
  kCallSites
};

/// So many instructions from `first` on have given way to so many others.
struct Replacement {
  const void* first;
  int old_count;
  int new_count;
};

/// What a step works on.
struct Scene {
  Step step;
  /// One, or for kSharing, kPacking and kLiterals all of the module's, in its order.
  Functions functions;
  /// Only for kRegisters.
  llvm::VirtRegMap* registers = nullptr;
  /// Only after kRewriting. They say where to look, and are not trusted.
  std::vector<Replacement> replacements{};
};

class Observer {
 public:
  virtual ~Observer() = default;

  virtual void before(const Scene& scene) = 0;
  virtual void after(const Scene& scene) = 0;
  /// A pass to run just before the assembly printer. The caller owns it.
  virtual llvm::Pass* pass_before(llvm::Pass& printer) = 0;
  /// What the code generator is to write to in the place of `object`.
  virtual llvm::raw_pwrite_stream& watch(llvm::raw_pwrite_stream& object) = 0;
};

}  // namespace optswarm::machine
