#include "compiler/checks/taking_back.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstrTypes.h>

#include "compiler/checks/proof.h"
#include "machine/arch/attributes.h"
#include "system/text.h"
#include "worker/session/failed_audit.h"

namespace optswarm {
namespace {

/// Each round changes what is shared, and so can bring a new doubt. Each also costs a build.
constexpr int kRounds = 4;
/// The first listings are enough to show a fault, and each can be long.
constexpr size_t kMostListings = 4;
/// In Recipe.taken_back it stands for all functions.
constexpr std::string_view kAll = "*";

}  // namespace

void take_back(llvm::Module& module, const pb::Recipe& recipe) {
  if (recipe.taken_back().empty()) return;
  const std::set<std::string_view> names(recipe.taken_back().begin(), recipe.taken_back().end());
  for (llvm::Function& function : module) {
    if (function.isDeclaration() ||
        (!names.contains(kAll) && !names.contains(valid_utf8(function.getName()))))
      continue;
    machine::drop_choices(function);
    function.addFnAttr("nooutline");
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
      if (call != nullptr && call->getCalledFunction() != nullptr)
        call->getCalledFunction()->removeFnAttr(machine::kConvention);
    }
  }
}

bool TakingBack::accepts(const Proof* proof, pb::Build& build, pb::Recipe& recipe) {
  if (proof == nullptr) {
    build.mutable_proof()->set_has_no_rewrites(true);
    return true;
  }
  Proof::Outcome outcome = proof->conclude(build.linked(), build.object());
  if (outcome.rejected.empty()) {
    *build.mutable_proof() = std::move(outcome.proof);
    build.mutable_proof()->mutable_taken_back()->Add(taken_.begin(), taken_.end());
    return true;
  }
  const proof::Doubt first = outcome.rejected[0];
  if (llvm::is_contained(recipe.taken_back(), kAll))
    throw FailedAudit(fmt::format("{} fails the proof of {}", first.function, first.reason));
  std::erase_if(outcome.rejected, [&](const proof::Doubt& doubt) {
    return llvm::is_contained(recipe.taken_back(), valid_utf8(doubt.function));
  });
  if (++rounds_ > kRounds || outcome.rejected.empty())
    outcome.rejected = {
        {std::string(kAll), first.reason + ", in " + first.function, first.listing}};
  for (const proof::Doubt& doubt : outcome.rejected) {
    pb::Doubt& taken = taken_.emplace_back();
    taken.set_function(valid_utf8(doubt.function));
    taken.set_reason(valid_utf8(doubt.reason));
    if (taken_.size() <= kMostListings) taken.set_listing(valid_utf8(doubt.listing));
    recipe.add_taken_back(taken.function());
  }
  return false;
}

}  // namespace optswarm
