#include "check/proof/preserved.h"

#include <llvm/IR/Function.h>

#include <map>
#include <optional>

#include "system/error.h"

namespace optswarm::proof {
namespace {

constexpr llvm::StringLiteral kStub = "OUTLINED_CODE_";
constexpr int64_t kWord = 4;

/// How far registers are from their values on entry, for those that are.
using Offsets = std::map<unsigned, int64_t>;

bool has_any(const Code& code, llvm::function_ref<bool(const Instruction&)> test) {
  return llvm::any_of(code.blocks,
                      [&](const Block& block) { return llvm::any_of(block.instructions, test); });
}

bool leads_to_stub(const Instruction& one) {
  return one.named() != nullptr && one.named()->symbol().starts_with(kStub);
}

/// What it adds to the register that is its first operand, if that is all that it does to it.
std::optional<int64_t> step_of(const Instruction& one, const Rules& rules) {
  const std::vector<Operand>& operands = one.operands;
  if (one.is_predicated) return std::nullopt;
  if (one.is_among(rules.stepping) && operands[0].reg() == operands[1].reg()) {
    return kWord * llvm::count_if(llvm::drop_begin(operands, 2), [](const Operand& word) {
             return !word.is_implicit && !word.is_predicate;
           });
  }
  if (one.name == rules.stepping_back && operands[0].reg() == operands[2].reg())
    return -operands[3].number;
  return std::nullopt;
}

class Prover {
 public:
  explicit Prover(const Code& code)
      : code_(code),
        target_(*code.target),
        unsaved_(code.unsaved),
        has_stubs_(has_any(code, leads_to_stub)) {
    unsaved_.reset(code.reserved);
    target_.remove(unsaved_, target_.link);
    // RISC-V's `cm.push` saves a whole range, and so more than it was asked to.
    for (const Block& block : code.blocks) {
      for (const Instruction& one : block.instructions) {
        if (!one.in_prologue || !one.description->mayStore()) continue;
        for (const Operand& operand : one.operands) {
          if (operand.reads()) target_.remove(unsaved_, operand.physical());
        }
      }
    }
  }

  void run() const {
    const std::vector<size_t> places = code_.places();
    std::map<size_t, Offsets> entries{{0, {}}};
    for (std::vector<size_t> open{0}; !open.empty();) {
      const Block& block = code_.blocks[open.back()];
      Offsets offsets = entries[open.back()];
      open.pop_back();
      for (const Instruction& one : block.instructions) follow(one, offsets);
      for (const int number : block.successors) {
        const size_t next = places[number];
        const Offsets given = code_.blocks[next].is_landing_pad ? Offsets() : offsets;
        const auto [entry, fresh] = entries.try_emplace(next, given);
        if (fresh) open.push_back(next);
        if (entry->second != given)
          fail("a register that it does not save has two values in block {}", number);
      }
    }
  }

 private:
  void follow(const Instruction& one, Offsets& offsets) const {
    if (one.description->isMetaInstruction() || leads_to_stub(one)) return;
    const bool leaves =
        one.is_call() || one.is_return() || (one.description->isBranch() && one.named() != nullptr);
    if (leaves && !offsets.empty()) object_to(offsets.begin()->first, one);
    const bool spoils_index = one.is_among(target_.rules.spoiling_index);
    for (const auto& [place, operand] : llvm::enumerate(one.operands)) {
      const unsigned number = operand.physical();
      if (!(operand.writes() || (spoils_index && place == 1)) ||
          !target_.overlaps(unsaved_, number))
        continue;
      const std::optional<int64_t> step = place == 0 ? step_of(one, target_.rules) : std::nullopt;
      if (!step) object_to(number, one);
      // The step back may be in a stub. The two were matched before there were any.
      if (has_stubs_) continue;
      offsets[number] += step.value();
      if (offsets[number] == 0) offsets.erase(number);
    }
  }

  [[noreturn]] void object_to(unsigned number, const Instruction& where) const {
    fail("it does not save {}, and has changed it by \"{}\"", target_.name_of(number).lower(),
         code_.text_of(where));
  }

  const Code& code_;
  const Target& target_;
  Units unsaved_;
  const bool has_stubs_;
};

}  // namespace

void prove_preserved(const Code& code) {
  // No caller would see it, and so LLVM saves nothing.
  if (code.source->doesNotReturn() && code.source->doesNotThrow()) return;
  const auto saves_all = [&](const Instruction& one) {
    return one.name == code.target->rules.call_that_saves_all;
  };
  if (code.unsaved.any() && !has_any(code, saves_all)) Prover(code).run();
}

}  // namespace optswarm::proof
