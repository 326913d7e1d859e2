#include "check/proof/sharing.h"

#include <llvm/IR/Function.h>

#include "check/proof/liveness.h"
#include "check/proof/preserved.h"
#include "check/proof/stretch.h"
#include "check/proof/stub_rules.h"
#include "system/error.h"

namespace optswarm::proof {
namespace {

/// Far more than any rounds of outlining make; it ends a walk through stubs that loop.
constexpr int kMostWays = 64;

/// Whether `jump`, in a stub, goes where `call` went.
bool is_tail_form(const Instruction& call, const Instruction& jump, const Rules& rules) {
  const auto where = [](const Instruction& instruction) {
    std::vector<Operand> all = instruction.operands;
    std::erase_if(all, [](const Operand& operand) {
      return operand.is_implicit || operand.is_predicate || operand.kind == Operand::Kind::kMask;
    });
    return all;
  };
  const std::vector<Operand> meant = where(call);
  std::vector<Operand> found = where(jump);
  // AArch64's says by how much it moves the stack pointer.
  if (found.size() == meant.size() + 1 && found.back() == Operand{.kind = Operand::Kind::kNumber})
    found.pop_back();
  return llvm::is_contained(rules.tail_forms, std::pair(call.name, jump.name)) &&
         !call.is_predicated && !jump.is_predicated && meant == found;
}

/// The register that a plain return takes its address from. AArch64's names one.
unsigned link_of(const Instruction& way_back, const Target& target) {
  const bool names_one = way_back.description->getNumOperands() == 1;
  return names_one ? way_back.operands[0].reg() : target.link;
}

/// A return's other operands only list the registers of its result, which are compared as live
/// ones.
bool is_same_fixed(const Instruction& one, const Instruction& other, const Target& target) {
  return one.is_spelled_as(other) ||
         (one.name == target.rules.way_back && other.name == one.name && !one.is_predicated &&
          !other.is_predicated && link_of(one, target) == link_of(other, target));
}

/// Whether its unwind table is meant to be right at every instruction.
bool unwinds_anywhere(const Code& code) {
  return code.source->hasUWTable() &&
         !(code.target->rules.has_rough_rows_for_size && code.source->hasMinSize());
}

/// Walks the new code of one block.
class Walk {
 public:
  Walk(const Code& before, const Code& after, size_t place, const Stubs& stubs,
       std::set<const Code*>& used, bool has_red_zone)
      : before_(before),
        after_(after),
        target_(*before.target),
        rules_(target_.rules),
        block_(after.blocks[place]),
        stubs_(stubs),
        used_(used),
        has_red_zone_(has_red_zone),
        unwinds_anywhere_(unwinds_anywhere(after)),
        has_rows_(target_.calls_push() && (unwinds_anywhere_ || before.rows.size() > 1)),
        at_{&after, &block_, 0} {}

  /// Goes on to `fixed`, and past it; or if that is null, to the end of the block.
  void follow(Stretch& stretch, const Instruction* fixed, const Units& live) {
    stretch_ = &stretch;
    for (ways_ = 0;;) {
      const Instruction* next = peek();
      if (next == nullptr) break;
      if (has_rows_ && unwinds_anywhere_ && !stretch.could_unwind_to(unwound(next->row)))
        fail("an unwinder would go wrong at \"{}\"", after_.text_of(*next));
      if (go_into_stub(*next) || go_back(*next)) continue;
      if (is_fixed(*next, target_)) break;
      run(*next);
    }
    const Instruction* found = peek();
    if (found == nullptr && (fixed != nullptr || !is_at_home()))
      fail("it comes to the end of {} too soon", is_at_home() ? "a block" : "a stub");
    if (found != nullptr && fixed == nullptr) fail("\"{}\" is new", after_.text_of(*found));
    // An exception is unwound from within the call, and not from a stub that jumped there.
    const uint32_t row = !calls_.empty() ? calls_[0].row : found != nullptr ? found->row : 0;
    if (found != nullptr) meet(*fixed, *found);
    if (has_rows_ && found != nullptr && (unwinds_anywhere_ || !fixed->is_return()) &&
        unwound(row) != stretch.unwound_at_end())
      fail("an unwinder would go wrong at \"{}\"", after_.text_of(*found));
    if (found != nullptr && fixed->is_call() && !fixed->is_return() &&
        after_.rows[row].argument_bytes != before_.rows[fixed->row].argument_bytes)
      fail("an exception from \"{}\" would leave arguments behind", before_.text_of(*fixed));
    stretch.finish(live);
    if (found != nullptr && !std::exchange(returned_, false))
      at_ = {&after_, &block_, is_at_home() ? at_.index + 1 : home_};
  }

  /// The same where nothing came before `fixed`, as within an IT block, and so nothing may.
  void follow_at_once(const Instruction& fixed) {
    const Instruction* found = peek();
    if (found == nullptr || !found->is_spelled_as(fixed) || found->label != fixed.label)
      fail("\"{}\" no longer follows at once", before_.text_of(fixed));
    ++at_.index;
  }

 private:
  struct Position {
    const Code* code;
    const Block* block;
    size_t index;
  };
  /// A call of a stub that has yet to return.
  struct Call {
    Position back;
    Value address;
    uint32_t row;
  };

  [[nodiscard]] bool is_at_home() const { return at_.code == &after_; }
  State& state() { return stretch_->state(); }

  const Instruction* peek() {
    const std::vector<Instruction>& all = at_.block->instructions;
    while (at_.index < all.size() && is_transparent(all[at_.index], target_)) ++at_.index;
    return at_.index < all.size() ? &all[at_.index] : nullptr;
  }

  Unwound unwound(uint32_t row) {
    std::vector<const Row*> rows;
    std::vector<Value> addresses;
    for (const Call& call : calls_) {
      rows.push_back(&call.back.code->rows[call.row]);
      addresses.push_back(call.address);
    }
    rows.push_back(&at_.code->rows[row]);
    return state().unwind(rows, addresses);
  }

  void lose(llvm::ArrayRef<unsigned> numbers) {
    for (const unsigned number : numbers) state().write(number, stretch_->values().lost());
  }

  bool go_into_stub(const Instruction& way) {
    const Stubs::Entry* stub = stubs_.find(way.named());
    const bool jumps = way.name == rules_.jump || way.name == rules_.far_jump;
    if (stub == nullptr || way.is_predicated ||
        (!jumps && way.name != rules_.call && way.name != rules_.linking_call))
      return false;
    if (++ways_ > kMostWays) fail("its stubs go round in a loop");
    check_unwinding_into(*stub->code, way, jumps);
    if (is_at_home()) {
      way_in_ = &way;
      home_ = at_.index + 1;
    }
    lose(jumps ? target_.lost_in_jump : target_.lost_in_call);
    if (way.name == rules_.far_jump) lose(target_.link);
    if (!jumps) {
      Values& values = stretch_->values();
      const Value address = values.make(Values::Kind::kWayBack, values.lost());
      calls_.push_back({{at_.code, at_.block, at_.index + 1}, address, way.row});
      if (!target_.calls_push()) {
        state().write(way.name == rules_.call ? target_.link : way.operands[0].reg(), address);
      } else {
        check_red_zone(way);
        state().push(address);
      }
    }
    used_.insert(stub->code);
    at_ = {stub->code, stub->code->blocks.data(), stub->index};
    return true;
  }

  void check_red_zone(const Instruction& pushes) const {
    if (has_red_zone_ && !stretch_->is_in_prologue())
      fail("it keeps data below the stack pointer, where \"{}\" writes", after_.text_of(pushes));
  }

  [[nodiscard]] bool has_saved_link(const Instruction& way) const {
    if (!rules_.unwinds_by_prologue)
      return after_.rows[way.row].saved.contains(rules_.link_in_rows);
    return llvm::any_of(before_.blocks, [&](const Block& block) {
      return llvm::any_of(block.instructions, [&](const Instruction& one) {
        return one.in_prologue && one.description->mayStore() &&
               llvm::is_contained(llvm::map_range(one.operands, std::mem_fn(&Operand::reg)),
                                  target_.link);
      });
    });
  }

  /// Where calls do not push, a stub has the rules of a function without a frame.
  void check_unwinding_into(const Code& stub, const Instruction& way, bool jumps) const {
    if (after_.source->hasUWTable() && !stub.source->hasUWTable())
      fail("it has an unwind table, and {} has none", stub.name.str());
    if (unwinds_anywhere_ && !target_.calls_push() &&
        (way.name == rules_.linking_call || (jumps && calls_.empty()) ||
         (is_at_home() && !has_saved_link(way))))
      fail("an unwinder would not find its frame from {}", stub.name.str());
  }

  bool go_back(const Instruction& way) {
    if (calls_.empty() || way.is_predicated) return false;
    unsigned link = link_of(way, target_);
    if (way.name == rules_.linking_way_back && target_.name_of(way.operands[0].reg()) == "X0" &&
        way.operands[2] == Operand{.kind = Operand::Kind::kNumber}) {
      link = way.operands[1].reg();
    } else if (way.name == rules_.freeing_way_back) {
      if (way.operands[0] != Operand{.kind = Operand::Kind::kNumber}) return false;
    } else if (way.name != rules_.way_back) {
      return false;
    }
    leave_call(link);
    ways_ = calls_.empty() ? 0 : ways_;
    return true;
  }

  void leave_call(unsigned link) {
    if ((target_.calls_push() ? state().pop() : state().read(link)) != calls_.back().address)
      fail("{} does not return to where it was called", at_.code->name.str());
    // No later return may take it for its own address.
    lose(link);
    at_ = calls_.back().back;
    calls_.pop_back();
  }

  void run(const Instruction& instruction) {
    if (instruction.name.starts_with("PUSH")) check_red_zone(instruction);
    const Instruction* original =
        stretch_->run(instruction, target_.calls_push() ? calls_.size() : 0);
    ++at_.index;
    if (original == nullptr) return;
    if (original->label != (is_at_home() ? instruction.label : nullptr))
      fail("the label of \"{}\" has moved", before_.text_of(*original));
    if (is_at_home() || target_.calls_push()) return;
    for (const Operand& operand : original->operands) {
      if (operand.reg() == 0) continue;
      if (unwinds_anywhere_ && operand.is_def &&
          (operand.reg() == target_.stack_pointer || operand.reg() == target_.link))
        fail("an unwinder would go wrong after \"{}\" in a stub", before_.text_of(*original));
      if (rules_.calls_declare_effects &&
          llvm::none_of(way_in_->operands, [&](const Operand& declared) {
            return declared.reg() == operand.reg() && declared.is_def == operand.is_def;
          }))
        fail("\"{}\" hides what its stub does", after_.text_of(*way_in_));
    }
    if (rules_.unwinds_by_prologue && original->in_prologue &&
        after_.source->needsUnwindTableEntry())
      fail("a part of its prologue is in a stub, where the unwind table lacks it");
  }

  /// Checks that `found` does what `fixed` did, and takes the way back from a stub that it ends.
  void meet(const Instruction& fixed, const Instruction& found) {
    if (!calls_.empty()) {
      const Operand* callee = fixed.named();
      const bool may_be_missing = callee != nullptr && callee->function != nullptr &&
                                  callee->function->hasExternalWeakLinkage();
      const bool reads_stack = llvm::any_of(fixed.operands, [&](const Operand& operand) {
        return !operand.is_implicit && operand.reg() == target_.stack_pointer;
      });
      if (!is_tail_form(fixed, found, rules_) || calls_.size() > 1 || reads_stack ||
          (may_be_missing && rules_.skips_weak_calls))
        fail("\"{}\" cannot stand for \"{}\"", after_.text_of(found), before_.text_of(fixed));
      if (callee != nullptr) lose(target_.lost_in_jump);
      leave_call(target_.link);
      returned_ = true;
    } else if (!is_same_fixed(fixed, found, target_) || found.label != fixed.label ||
               (!is_at_home() && (!found.is_return() || found.is_predicated))) {
      fail("\"{}\" cannot stand for \"{}\"", after_.text_of(found), before_.text_of(fixed));
    }
  }

  const Code& before_;
  const Code& after_;
  const Target& target_;
  const Rules& rules_;
  const Block& block_;
  const Stubs& stubs_;
  std::set<const Code*>& used_;
  const bool has_red_zone_;
  const bool unwinds_anywhere_;
  const bool has_rows_;
  Stretch* stretch_ = nullptr;
  Position at_;
  std::vector<Call> calls_;
  /// The last way from the block into a stub, and the place after it.
  const Instruction* way_in_ = nullptr;
  size_t home_ = 0;
  int ways_ = 0;
  /// The fixed instruction ended a stub, so that the walk is already past it.
  bool returned_ = false;
};

}  // namespace

void Stubs::add(const Code& code) {
  if (code.blocks.size() != 1 || !code.source->hasLocalLinkage()) return;
  entries_[code.name.data()] = {&code, 0};
  for (const auto& [index, instruction] : llvm::enumerate(code.blocks[0].instructions)) {
    if (instruction.label != nullptr) entries_[instruction.label] = {&code, index};
  }
}

const Stubs::Entry* Stubs::find(const Operand* operand) const {
  if (operand == nullptr || operand->number != 0) return nullptr;
  const auto found = entries_.find(operand->identity);
  return found != entries_.end() ? &found->second : nullptr;
}

std::set<const Code*> prove_sharing(const Code& before, const Code& after, const Stubs& stubs,
                                    const Surroundings& surroundings) {
  if (before.blocks == after.blocks) return {};
  if (before.blocks.size() != after.blocks.size()) fail("its blocks have changed");
  const Target& target = *before.target;
  if (has_prefix(before)) fail("it has an instruction that may not part from the next");
  prove_preserved(before);
  Units kept = before.preserved;
  kept |= surroundings.preserved;
  Units always = before.reserved;
  always |= surroundings.reserved;
  target.remove(always, target.link);
  target.add(always, target.stack_pointer);
  const Liveness liveness(before, kept);
  const std::vector<std::vector<bool>> atomic = atomic_sequences(before);
  const bool has_red_zone = uses_red_zone(before);
  std::set<const Code*> used;
  for (size_t place = 0; place < before.blocks.size(); ++place) {
    const Block& old = before.blocks[place];
    const Block& now = after.blocks[place];
    if (old == now && before.rows[old.first_row] == after.rows[now.first_row]) continue;
    if (old.number != now.number || old.successors != now.successors)
      fail("block {} leads elsewhere", old.number);
    std::vector<Units> live = liveness.through(place);
    Walk walk(before, after, place, stubs, used, has_red_zone);
    const std::span<const Instruction> all = old.instructions;
    for (size_t start = 0, end = 0; end <= all.size(); ++end) {
      const Instruction* fixed = end < all.size() ? &all[end] : nullptr;
      const bool is_atomic = fixed != nullptr && !atomic.empty() && atomic[place][end] &&
                             !is_transparent(*fixed, target);
      if (fixed != nullptr && !is_atomic && !is_fixed(*fixed, target)) continue;
      const bool goes_on = is_atomic && !fixed->is_among(target.rules.atomic_loads);
      const std::span<const Instruction> between = all.subspan(start, end - start);
      const bool is_empty = llvm::all_of(
          between, [&](const Instruction& one) { return is_transparent(one, target); });
      if (is_empty && (goes_on || (fixed != nullptr && fixed->is_predicated))) {
        walk.follow_at_once(*fixed);
      } else {
        Stretch stretch(before, between, before.rows[fixed != nullptr ? fixed->row : old.last_row],
                        surroundings.only_arranges);
        walk.follow(stretch, fixed, live[end] |= always);
      }
      start = end + 1;
    }
  }
  if (!used.empty() && is_hardened(*after.source)) fail("it is hardened, and its stubs are not");
  return used;
}

}  // namespace optswarm::proof
