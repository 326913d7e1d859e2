// Puts shorter code in the place of a few instructions, by the rules of rules/rule.h.
//
//   li   a1, 3                 addi a0, a0, -3
//   bne  a0, a1, other   ->    bnez a0, other       if nothing reads a0 or a1 again
//
// The instructions need not follow each other, if they can be brought together. Z3 proves each use
// of a rule before it is made. A volatile or atomic access is never a part of one.
#pragma once

#include <llvm/IR/Module.h>

#include <memory>

#include "machine/observer.h"

namespace optswarm::rules {
class Harvest;
}  // namespace optswarm::rules

namespace optswarm::machine {

/// As a step of a pipeline, and as the value of kRewrite: it does without the built-in rules.
inline constexpr llvm::StringLiteral kRewriteUnaided = "optswarm-rewrite<unaided>";

/// Lets the module's functions use these rules beside the built-in ones.
void add_rules(llvm::Module& module, llvm::ArrayRef<std::string> lines);

/// It works in two steps, so that each has a plain proof.
class Rewriting {
 public:
  explicit Rewriting(const Functions& functions);
  ~Rewriting();

  /// Reorders instructions, so that those which a rule shortens follow each other.
  void gather();
  std::vector<Replacement> rewrite();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// Adds each window for which a rule might be found.
void harvest(const Functions& functions, rules::Harvest& windows);

}  // namespace optswarm::machine
