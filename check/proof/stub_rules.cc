#include "check/proof/stub_rules.h"

#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

namespace optswarm::proof {
namespace {

/// AArch64 checks where branches land by the page, whatever a function asks for.
bool has_guarded_pages(const llvm::Module& module) {
  const auto* flag = llvm::mdconst::extract_or_null<llvm::ConstantInt>(
      module.getModuleFlag("branch-target-enforcement"));
  return flag != nullptr && !flag->isZero() && llvm::Triple(module.getTargetTriple()).isAArch64();
}

}  // namespace

bool is_hardened(const llvm::Function& function) {
  const llvm::StringRef features = function.getFnAttribute("target-features").getValueAsString();
  return function.hasFnAttribute(llvm::Attribute::SpeculativeLoadHardening) ||
         function.hasFnAttribute(llvm::Attribute::FnRetThunkExtern) ||
         function.hasFnAttribute("branch-target-enforcement") ||
         function.hasFnAttribute("sign-return-address") ||
         function.hasFnAttribute("ptrauth-returns") || has_guarded_pages(*function.getParent()) ||
         llvm::any_of(std::array{"+retpoline", "+harden-sls", "+lvi-", "+seses", "+zicfi",
                                 "+experimental-zicfi"},
                      [&](const char* start) { return features.contains(start); });
}

bool has_prefix(const Code& code) {
  return llvm::any_of(code.blocks, [&](const Block& block) {
    return llvm::any_of(block.instructions, [&](const Instruction& one) {
      return one.is_among(code.target->rules.prefixes);
    });
  });
}

bool uses_red_zone(const Code& code) {
  constexpr int64_t kSlot = 8;
  const Target& target = *code.target;
  if (!target.calls_push()) return false;
  const unsigned pointer = target.named("RBP");
  const bool has_pointer = target.overlaps(code.reserved, pointer);
  // How far the prologue moves the stack pointer below the frame pointer.
  int64_t depth = -kSlot;
  for (const Block& block : code.blocks) {
    for (const Instruction& one : block.instructions) {
      if (one.is_call() && !one.is_return()) return false;
      if (one.in_prologue && one.name == "PUSH64r") depth += kSlot;
      if (one.in_prologue && one.name == "SUB64ri32") depth += one.operands[2].number;
      // A frame that grows, or is aligned anew, has no fixed depth, and LLVM then uses no red zone.
      if (!one.in_prologue && !one.in_epilogue && one.name == "MOV64rr" &&
          one.operands[0].reg() == target.stack_pointer)
        return false;
    }
  }
  // An address is a base, a scale, an index and a displacement.
  constexpr size_t kDisplacement = 3;
  for (const Block& block : code.blocks) {
    for (const Instruction& one : block.instructions) {
      // A fence, which changes nothing where it writes.
      if (one.name == "OR32mi8Locked" && one.operands[kDisplacement + 2].number == 0) continue;
      for (size_t place = 0; place + kDisplacement < one.operands.size(); ++place) {
        const Operand& displacement = one.operands[place + kDisplacement];
        if (one.operands[place + 1].kind != Operand::Kind::kNumber ||
            displacement.kind != Operand::Kind::kNumber)
          continue;
        const unsigned base = target.whole(one.operands[place].physical());
        if (base == target.stack_pointer
                ? displacement.number < 0
                : has_pointer && base == pointer && displacement.number < -depth)
          return true;
      }
    }
  }
  return false;
}

}  // namespace optswarm::proof
