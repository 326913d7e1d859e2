#include "check/proof/order.h"

#include <llvm/IR/Function.h>

#include <algorithm>
#include <span>

#include "check/proof/liveness.h"
#include "check/proof/preserved.h"
#include "system/error.h"

namespace optswarm::proof {
namespace {

constexpr int64_t kNowhere = -1;
/// The conditions from here on are "always" on Arm, and pairs of branches on x86.
constexpr int64_t kArmAlways = 14;
constexpr int64_t kX86Conditions = 16;

const Operand* block_operand(const Instruction& instruction) {
  const auto found = std::ranges::find(instruction.operands, Operand::Kind::kBlock, &Operand::kind);
  return found != instruction.operands.end() ? &*found : nullptr;
}

/// A block without its last unconditional branch, and where it goes after that.
struct Ending {
  std::span<const Instruction> body;
  int64_t next = kNowhere;
};

Ending ending_of(const Code& code, size_t place) {
  Ending ending{.body = code.blocks[place].instructions};
  if (!ending.body.empty() && !ending.body.back().is_predicated) {
    const Instruction& last = ending.body.back();
    if (llvm::is_contained(code.target->rules.branches, last.name) &&
        block_operand(last) != nullptr)
      return {ending.body.first(ending.body.size() - 1), block_operand(last)->number};
    if (last.description->isBarrier() || last.is_return()) return ending;
  }
  if (place + 1 < code.blocks.size()) ending.next = code.blocks[place + 1].number;
  return ending;
}

enum class Likeness : uint8_t { kNone, kSame, kInverse };

/// Of the conditions of two branches.
Likeness compare_conditions(const Instruction& one, const Instruction& other,
                            const Target& target) {
  const Rules& rules = target.rules;
  if (!one.description->isConditionalBranch() || block_operand(one) == nullptr ||
      block_operand(other) == nullptr)
    return Likeness::kNone;
  if (llvm::is_contained(rules.branches_on_flags, one.name) &&
      llvm::is_contained(rules.branches_on_flags, other.name)) {
    const auto condition_of = [](const Instruction& branch) {
      return std::ranges::find(branch.operands, Operand::Kind::kNumber, &Operand::kind)->number;
    };
    const int64_t condition = condition_of(one);
    if (condition >= (target.calls_push() ? kX86Conditions : kArmAlways)) return Likeness::kNone;
    const int64_t difference = condition ^ condition_of(other);
    return difference == 0   ? Likeness::kSame
           : difference == 1 ? Likeness::kInverse
                             : Likeness::kNone;
  }
  if (!std::ranges::equal(one.operands, other.operands, [](const Operand& a, const Operand& b) {
        return a == b || (a.kind == Operand::Kind::kBlock && b.kind == a.kind);
      }))
    return Likeness::kNone;
  if (one.name == other.name) return Likeness::kSame;
  const auto turns = [](llvm::StringRef from, llvm::StringRef to, const Rules::Pair& parts) {
    const auto [start, end] = from.split(parts.first);
    return from.contains(parts.first) && (start + parts.second + end).str() == to;
  };
  return llvm::any_of(rules.inverses,
                      [&](const Rules::Pair& parts) {
                        return turns(one.name, other.name, parts) ||
                               turns(other.name, one.name, parts);
                      })
             ? Likeness::kInverse
             : Likeness::kNone;
}

bool end_alike(const Ending& old, const Ending& now, const Target& target) {
  if (std::ranges::equal(old.body, now.body)) return old.next == kNowhere || old.next == now.next;
  const size_t size = old.body.size();
  if (size == 0 || size != now.body.size() ||
      !std::ranges::equal(old.body.first(size - 1), now.body.first(size - 1)))
    return false;
  const Likeness likeness = compare_conditions(old.body.back(), now.body.back(), target);
  if (likeness == Likeness::kNone) return false;
  std::pair ways(block_operand(now.body.back())->number, now.next);
  if (likeness == Likeness::kInverse) std::swap(ways.first, ways.second);
  return ways == std::pair(block_operand(old.body.back())->number, old.next);
}

/// The proof for stubs has shown that nothing reads what a far jump leaves in the link register.
bool is_jump(const Instruction& instruction, const Rules& rules) {
  return instruction.name == rules.jump || instruction.name == rules.far_jump;
}

/// Whether `now` is `old`, or the short form of that jump.
bool is_packed_form(const Instruction& old, const Instruction& now, const Rules& rules) {
  if (old == now) return true;
  const size_t size = now.operands.size();
  return is_jump(old, rules) && llvm::is_contained(rules.branches, now.name) &&
         size == now.description->getNumOperands() && size <= old.operands.size() &&
         std::ranges::equal(now.operands, std::span(old.operands).first(size)) &&
         now.operands[0].function != nullptr && now.operands[0].function->hasLocalLinkage();
}

/// Nothing may be printed before its first instruction, which has to be one of Thumb's.
bool can_run_into(const llvm::Function& function) {
  return function.hasLocalLinkage() && !function.hasPrefixData() &&
         !function.hasMetadata("kcfi_type") && !function.hasMetadata("func_sanitize") &&
         !function.hasFnAttribute("patchable-function-prefix") &&
         !function.getFnAttribute("target-features").getValueAsString().contains("-thumb-mode");
}

}  // namespace

void prove_block_order(const Code& before, const Code& after) {
  if (before.blocks == after.blocks) return;
  if (before.blocks.size() != after.blocks.size() ||
      before.blocks[0].number != after.blocks[0].number)
    fail("it begins with another block, or has lost one");
  if (!atomic_sequences(before).empty()) fail("the blocks of an atomic sequence may have parted");
  const std::vector<size_t> places = after.places();
  for (size_t place = 0; place < before.blocks.size(); ++place) {
    const Block& block = before.blocks[place];
    const size_t moved = std::cmp_less(block.number, places.size()) ? places[block.number] : 0;
    Ending old = ending_of(before, place);
    // After a call that does not return, any block may follow.
    if (!llvm::is_contained(block.successors, old.next) ||
        (old.body.size() == block.instructions.size() && before.blocks[place + 1].is_landing_pad))
      old.next = kNowhere;
    if (after.blocks[moved].number != block.number ||
        after.blocks[moved].successors != block.successors ||
        !end_alike(old, ending_of(after, moved), *before.target))
      fail("block {} has changed, or leads elsewhere", block.number);
  }
}

void prove_rows_follow_branches(const Code& code) {
  prove_preserved(code);
  if (code.target->rules.unwinds_by_prologue || !code.source->needsUnwindTableEntry()) return;
  // A block may begin by bringing the table up to date, and then go on to say more.
  const auto begins_with = [&](const Block& block, const Row& row) {
    const auto first = llvm::find_if(block.instructions, [](const Instruction& one) {
      return !one.description->isMetaInstruction();
    });
    // Nothing can unwind from a block without code.
    if (first == block.instructions.end()) return true;
    return std::any_of(code.rows.begin() + block.first_row, code.rows.begin() + first->row + 1,
                       [&](const Row& own) {
                         return std::tie(own.cfa_register, own.cfa_offset, own.saved) ==
                                std::tie(row.cfa_register, row.cfa_offset, row.saved);
                       });
  };
  const std::vector<size_t> places = code.places();
  for (const Block& block : code.blocks) {
    for (const int number : block.successors) {
      const Block& next = code.blocks[places[number]];
      const auto backwards = llvm::reverse(block.instructions);
      const auto way = llvm::find_if(backwards, [&](const Instruction& one) {
        return next.is_landing_pad ? one.is_call() : one.description->isBranch();
      });
      // A call's pushed arguments move the stack pointer, and the unwinder takes them off.
      if (way == backwards.end() ||
          (next.is_landing_pad && code.rows[way->row].argument_bytes != 0))
        continue;
      if (!begins_with(next, code.rows[way->row]))
        fail("the unwind table has another frame in block {} than in {}", number, block.number);
    }
  }
}

void prove_packing(const Code& before, const Code& after, const Code* next) {
  const Rules& rules = before.target->rules;
  prove_preserved(before);
  if (before.blocks.size() != after.blocks.size()) fail("its blocks have changed");
  for (const auto& [old, now] : llvm::zip(before.blocks, after.blocks)) {
    std::span<const Instruction> body = old.instructions;
    if (&old == &before.blocks.back() && body.size() == now.instructions.size() + 1) {
      const Instruction& jump = body.back();
      body = body.first(body.size() - 1);
      if (!is_jump(jump, rules) || jump.is_predicated || jump.named() == nullptr ||
          jump.named()->number != 0 || next == nullptr ||
          jump.named()->identity != next->name.data() || !can_run_into(*next->source))
        fail("it runs on into another function than it jumped to");
    }
    if (old.number != now.number ||
        !std::ranges::equal(body, now.instructions, [&](const auto& was, const auto& is) {
          return is_packed_form(was, is, rules);
        }))
      fail("block {} has changed", old.number);
  }
}

}  // namespace optswarm::proof
