#include "machine/rewriting.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>

#include "machine/debug_info.h"
#include "machine/windows.h"
#include "rules/book.h"
#include "rules/harvest.h"
#include "system/error.h"

namespace optswarm::machine {
namespace {

using Choice = Windows::Choice;
using Instructions = llvm::SmallVector<llvm::MachineInstr*, rules::kLongestWindow>;

constexpr llvm::StringLiteral kRules = "optswarm.rules";

bool has_rules(const Functions& functions) {
  return !functions.empty() && !rule_set_of(*functions.front()).empty();
}

const rules::Book& built_in_for(const llvm::Function& function, const rules::InstructionSet& set) {
  static const rules::Book kNone;
  const bool is_unaided = function.getFnAttribute(kRewrite).getValueAsString() == kRewriteUnaided;
  return is_unaided ? kNone : rules::Book::built_in(set);
}

/// `add_rules` has read each line before, so none is refused.
rules::Book own_rules(const llvm::Module& module) {
  rules::Book book;
  if (const llvm::NamedMDNode* lines = module.getNamedMetadata(kRules)) {
    for (const llvm::MDNode* line : lines->operands())
      book.add(rules::Rule::parse(llvm::cast<llvm::MDString>(line->getOperand(0))->getString()));
  }
  return book;
}

/// Later passes trust the marks on the flags: one merges a branch with its comparison by them.
void mark_flags(const Instructions& made, bool are_live, const RegisterFile& file) {
  for (llvm::MachineInstr* one : llvm::reverse(made)) {
    const Effect effect = file.effect_of(*one);
    for (llvm::MachineOperand& operand : one->operands()) {
      if (!operand.isReg() || file.set_of(operand.getReg()) != kConditionFlags) continue;
      operand.isDef() ? operand.setIsDead(!are_live) : operand.setIsKill(!are_live);
    }
    are_live = (effect.reads & kConditionFlags) != 0 ||
               (are_live && (effect.writes & kConditionFlags) == 0);
  }
}

/// An interrupt handler may count on one at any moment.
bool writes_reserved(const llvm::MachineInstr* one) {
  return llvm::any_of(one->all_defs(), [&](const llvm::MachineOperand& operand) {
    return one->getMF()->getRegInfo().isReserved(operand.getReg());
  });
}

/// Each access keeps what is known of its memory, and its line.
void hand_over_accesses(const Instructions& old, const Instructions& made) {
  const auto accesses = [](const Instructions& all) {
    return llvm::make_filter_range(
        all, [](const llvm::MachineInstr* one) { return one->mayLoadOrStore(); });
  };
  for (const auto [from, to] : llvm::zip(accesses(old), accesses(made))) {
    to->cloneMemRefs(*to->getMF(), *from);
    to->setDebugLoc(from->getDebugLoc());
  }
}

}  // namespace

struct Rewriting::Parts {
  explicit Parts(const Functions& functions)
      : windows(functions),
        sizes(*functions.front()),
        built_in(built_in_for(functions.front()->getFunction(), windows.set)),
        own(own_rules(*functions.front()->getFunction().getParent())) {}

  [[nodiscard]] std::optional<rules::Sequence> shorten(const rules::Window& window) const {
    auto best = built_in.shorten(window);
    if (auto other = own.shorten(window);
        other && (!best || rules::bytes_of(other->code) < rules::bytes_of(best->code)))
      best = std::move(other);
    return best ? std::optional(std::move(best->code)) : std::nullopt;
  }

  /// Takes the choice from this step on that saves most.
  void gather(size_t number, int first) {
    Run& run = windows.runs[number];
    std::optional<Choice> best;
    int most = 0;
    windows.for_each(number, first, [&](const Choice& choice) {
      if (!built_in.may_begin(choice.code) && !own.may_begin(choice.code)) return false;
      const auto shorter = shorten(windows.window_of(choice, run.gathered(choice.steps).value()));
      const int saved = shorter ? rules::bytes_of(choice.code) - rules::bytes_of(*shorter) : 0;
      if (saved > most) std::tie(most, best) = std::pair(saved, choice);
      return true;
    });
    if (!best) return;
    run.reorder(run.gathered(best->steps).value());
    run.lock(best->set);
    chosen.push_back(std::move(*best));
  }

  /// By LLVM's own sizes, which know more extensions than the rules do. A branch's depends on how
  /// far it goes.
  [[nodiscard]] int bytes_of(const Instructions& all, const rules::Sequence& code) const {
    int bytes = 0;
    for (const auto [one, instance] : llvm::zip(all, code))
      bytes += one->isBranch() ? instance.bytes() : sizes.bytes(*one);
    return bytes;
  }

  /// Adds the shorter code after the old. Returns nothing, and adds nothing, if LLVM disagrees.
  [[nodiscard]] std::optional<Instructions> add(const rules::Sequence& shorter,
                                                const Instructions& old,
                                                const rules::Sequence& longer) const {
    llvm::MachineInstr& last = *old.back();
    const Spot spot{*last.getParent(), std::next(llvm::MachineBasicBlock::iterator(last)),
                    last.getDebugLoc()};
    Instructions made;
    bool agrees = true;
    for (const rules::Instance& one : shorter) {
      llvm::MachineInstr* added = windows.encoder.add(one.code().value(), spot, last);
      if (added != nullptr) made.push_back(added);
      agrees = agrees && added != nullptr && windows.encoder.encode(*added) == one.code();
    }
    if (agrees && llvm::none_of(made, writes_reserved) &&
        bytes_of(made, shorter) < bytes_of(old, longer))
      return made;
    for (llvm::MachineInstr* one : made) one->eraseFromParent();
    return std::nullopt;
  }

  Windows windows;
  const Sizes sizes;
  const rules::Book& built_in;
  const rules::Book own;
  std::vector<Choice> chosen;
};

void add_rules(llvm::Module& module, llvm::ArrayRef<std::string> lines) {
  if (llvm::NamedMDNode* earlier = module.getNamedMetadata(kRules)) earlier->eraseFromParent();
  llvm::LLVMContext& context = module.getContext();
  for (const std::string& line : lines) {
    const std::string text = with_context(fmt::format("the rule \"{}\"", line),
                                          [&] { return rules::Rule::parse(line).text(); });
    module.getOrInsertNamedMetadata(kRules)->addOperand(
        llvm::MDNode::get(context, llvm::MDString::get(context, text)));
  }
}

Rewriting::Rewriting(const Functions& functions)
    : parts_(has_rules(functions) ? std::make_unique<Parts>(functions) : nullptr) {}

Rewriting::~Rewriting() = default;

void Rewriting::gather() {
  for (size_t run = 0; parts_ && run < parts_->windows.runs.size(); ++run) {
    for (int step = 0; step < std::ssize(parts_->windows.runs[run].steps()); ++step)
      parts_->gather(run, step);
  }
}

std::vector<Replacement> Rewriting::rewrite() {
  if (!parts_) return {};
  const Windows& windows = parts_->windows;
  // What is live after a window is read from the old code, so all of that is asked first.
  std::vector<rules::Window> all;
  for (const Choice& choice : parts_->chosen)
    all.push_back(windows.window_of(choice, windows.runs[choice.run].order()));
  std::vector<Replacement> replacements;
  llvm::MapVector<llvm::MachineFunction*, RegisterSet> changed;
  for (const auto [choice, window] : llvm::zip(parts_->chosen, all)) {
    Instructions old;
    for (const int step : choice.steps)
      old.push_back(windows.runs[choice.run].steps()[step].unit.first);
    const auto shorter = parts_->shorten(window);
    const auto made = shorter ? parts_->add(*shorter, old, window.code) : std::nullopt;
    if (!made) continue;
    mark_flags(*made, (window.dead & windows.set.flags()) == 0, windows.file);
    hand_over_accesses(old, *made);
    RegisterSet written = 0;
    for (const llvm::MachineInstr* one : llvm::concat<llvm::MachineInstr* const>(old, *made))
      written |= windows.file.effect_of(*one).writes;
    forget_variables(old.front(), old.back(), windows.file, written);
    changed[old[0]->getMF()] |= written;
    replacements.push_back({old[0], static_cast<int>(old.size()), static_cast<int>(made->size())});
    for (llvm::MachineInstr* one : old) one->eraseFromParent();
  }
  for (const auto& [function, written] : changed) {
    function->getRegInfo().invalidateLiveness();
    forget_dead_variables(*function, windows.file, written);
  }
  return replacements;
}

void harvest(const Functions& functions, rules::Harvest& windows) {
  if (!has_rules(functions)) return;
  const Windows all(functions);
  for (const auto [number, run] : llvm::enumerate(all.runs)) {
    for (int step = 0; step < std::ssize(run.steps()); ++step) {
      all.for_each(number, step, [&, &own = run](const Choice& choice) {
        windows.add(all.window_of(choice, own.gathered(choice.steps).value()));
        return true;
      });
    }
  }
}

}  // namespace optswarm::machine
