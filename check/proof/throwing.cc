#include "check/proof/throwing.h"

#include <fmt/format.h>
#include <llvm/IR/Function.h>

namespace optswarm::proof {
namespace {

/// Both our outliner and LLVM's begin their names so.
constexpr llvm::StringLiteral kShared = "OUTLINED_";

}  // namespace

void Throwing::add(const Code& code) {
  const bool has_table =
      code.source->hasPersonalityFn() && code.source->needsUnwindTableEntry() &&
      llvm::any_of(code.blocks, [](const Block& block) { return block.is_landing_pad; });
  Shared* shared = code.name.starts_with(kShared) ? &shared_[code.name.str()] : nullptr;
  for (const Block& block : code.blocks) {
    // An invoke lies between two labels. A landing pad begins with one of its own.
    int labels = block.is_landing_pad ? -1 : 0;
    for (const Instruction& instruction : block.instructions) {
      if (instruction.opcode() == llvm::TargetOpcode::EH_LABEL) ++labels;
      const Operand* callee = instruction.named();
      const bool jumps = instruction.description->isBranch() && callee != nullptr;
      if (!instruction.is_call() && !jumps) continue;
      const bool seems_safe =
          callee != nullptr && callee->function != nullptr && callee->function->doesNotThrow();
      if (callee != nullptr && callee->symbol().starts_with(kShared)) {
        if (shared != nullptr) shared->next.insert(callee->symbol().str());
        if (has_table && seems_safe && labels % 2 == 0 && !instruction.is_return())
          unlisted_.emplace(code.name.str(), callee->symbol().str());
      } else if (shared != nullptr && !seems_safe && !instruction.goes_to(kRestoreHelper)) {
        shared->throws = true;
      }
    }
  }
}

bool Throwing::throws(const std::string& name, std::set<std::string>& seen) const {
  const auto found = shared_.find(name);
  if (found == shared_.end() || !seen.insert(name).second) return false;
  return found->second.throws || llvm::any_of(found->second.next, [&](const std::string& next) {
           return throws(next, seen);
         });
}

std::vector<Doubt> Throwing::doubts() const {
  std::vector<Doubt> doubts;
  for (const auto& [caller, callee] : unlisted_) {
    if (std::set<std::string> seen; throws(callee, seen)) {
      doubts.push_back(
          {caller, fmt::format("its call of {} may throw, and has no entry in its table", callee)});
    }
  }
  return doubts;
}

}  // namespace optswarm::proof
