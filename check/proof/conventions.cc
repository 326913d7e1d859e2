#include "check/proof/conventions.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/InstrTypes.h>

#include <algorithm>
#include <set>

#include "system/error.h"

namespace optswarm::proof {
namespace {

bool moves_any(const Passing::Places& places) {
  return llvm::any_of(places, [](const auto& place) { return place.first != place.second; });
}

bool is_private(const llvm::Function& function) {
  return function.hasLocalLinkage() && llvm::all_of(function.uses(), [](const llvm::Use& use) {
           const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
           const auto* constant = llvm::dyn_cast<llvm::Constant>(use.getUser());
           return call != nullptr
                      ? call->isCallee(&use)
                      : constant != nullptr && !llvm::isa<llvm::GlobalValue>(constant) &&
                            !constant->isConstantUsed();
         });
}

class Prover {
 public:
  Prover(const Code& before, const Code& after)
      : before_(before), after_(after), target_(*before.target) {
    passing_.function = before.name.str();
    passing_.is_private = is_private(*before.source);
    for (const llvm::Instruction& one : llvm::instructions(*before.source)) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(&one);
      if (call != nullptr && llvm::isa<llvm::Function>(call->getCalledOperand()))
        ++passing_.calls_in_source[call->getCalledOperand()->getName().str()];
    }
    for (const Block& block : after.blocks) {
      for (const Instruction& instruction : block.instructions) {
        for (const Operand& operand : instruction.operands) {
          if (operand.writes() && operand.is_virtual()) definitions_[operand.reg()] = &instruction;
        }
      }
    }
  }

  Passing run() && {
    if (before_.blocks.size() != after_.blocks.size()) fail("its blocks have changed");
    for (size_t place = 0; place < before_.blocks.size(); ++place)
      walk(before_.blocks[place], after_.blocks[place], place == 0);
    check_lists();
    return std::move(passing_);
  }

 private:
  /// For each unit, the instruction that last wrote it, with the operand; null since the block
  /// began.
  using Writer = std::pair<const Instruction*, size_t>;
  using Writers = llvm::DenseMap<unsigned, Writer>;

  void walk(const Block& before, const Block& after, bool is_entry) {
    if (before.number != after.number || before.successors != after.successors ||
        before.instructions.size() != after.instructions.size() ||
        (!is_entry && before.live_in != after.live_in))
      fail("block {} has changed", before.number);
    Writers old_writers;
    Writers new_writers;
    for (const auto& [old, now] : llvm::zip(before.instructions, after.instructions)) {
      check_shape(old, now);
      for (const auto& [was, is] : llvm::zip(old.operands, now.operands)) {
        if (was.physical() == 0 || !was.reads()) continue;
        for (const auto& [from, to] :
             llvm::zip(target_.units(was.reg()), target_.units(is.reg()))) {
          const Writer writer = old_writers.lookup(from);
          if (writer != new_writers.lookup(to) || (!writer.first && from != to && !is_entry))
            fail("\"{}\" reads another value than it did", after_.text_of(now));
          if (writer.first == nullptr && is_entry) note_argument(was.reg(), is.reg(), now);
        }
      }
      if (now.is_call()) note_call(old, now, new_writers);
      note_writes(old, now, old_writers);
      note_writes(now, now, new_writers);
    }
  }

  void check_shape(const Instruction& old, const Instruction& now) const {
    bool fits = old.description == now.description && old.operands.size() == now.operands.size();
    for (size_t index = 0; fits && index < old.operands.size(); ++index) {
      const Operand& was = old.operands[index];
      const Operand& is = now.operands[index];
      if (was == is) continue;
      fits = was.physical() != 0 && is.physical() != 0 && was.is_def == is.is_def &&
             (now.is_copy() || (now.is_call() && is.is_implicit && !is.is_def)) &&
             part_of(was.reg()) == part_of(is.reg()) && can_carry(is.reg()) && can_carry(was.reg());
    }
    if (!fits) fail("\"{}\" has become \"{}\"", before_.text_of(old), after_.text_of(now));
  }

  [[nodiscard]] std::pair<unsigned, size_t> part_of(unsigned number) const {
    const unsigned whole = target_.whole(number);
    return {whole != number ? target_.info.getSubRegIndex(whole, number) : 0,
            target_.units(number).size()};
  }

  [[nodiscard]] bool can_carry(unsigned number) const {
    const unsigned whole = target_.whole(number);
    return !target_.overlaps(after_.reserved, number) && whole != target_.link &&
           !llvm::is_contained(target_.lost_in_call, whole) &&
           !llvm::is_contained(target_.lost_in_jump, whole);
  }

  void note_writes(const Instruction& instruction, const Instruction& name,
                   Writers& writers) const {
    for (const Operand& operand : instruction.operands) {
      if (operand.kind != Operand::Kind::kMask) continue;
      for (unsigned unit = 0; unit < operand.preserved().size(); ++unit) {
        if (!operand.preserved()[unit]) writers[unit] = {&name, SIZE_MAX};
      }
    }
    for (const auto& [index, operand] : llvm::enumerate(instruction.operands)) {
      if (!operand.writes()) continue;
      for (const unsigned unit : target_.units(operand.physical())) writers[unit] = {&name, index};
    }
  }

  void note_argument(unsigned from, unsigned to, const Instruction& reader) {
    const auto [place, fresh] = passing_.on_entry.emplace(target_.whole(from), target_.whole(to));
    if (place->second != target_.whole(to))
      fail("it looks for one argument in two registers, at \"{}\"", after_.text_of(reader));
    fetches_.insert(&reader);
  }

  void note_call(const Instruction& old, const Instruction& now, const Writers& writers) {
    Passing::Call call{.callee = callee_of(now).str(), .places = {}};
    for (const auto& [was, is] : llvm::zip(old.operands, now.operands)) {
      if (was.physical() == 0 || was.is_def) continue;
      call.places[target_.whole(was.reg())] = target_.whole(is.reg());
      if (was == is) continue;
      for (const Operand& mask : now.operands) {
        if (mask.kind == Operand::Kind::kMask && target_.overlaps(mask.preserved(), was.reg()))
          fail("\"{}\" counts on getting back an argument that has moved", after_.text_of(now));
      }
      // The epilogue will give it back the value that it had on entry.
      if (now.is_return() && target_.overlaps(after_.preserved, is.reg()) &&
          !is_own_argument(writers.lookup(target_.units(is.reg())[0]).first, is.reg()))
        fail("the epilogue would overwrite an argument of \"{}\"", after_.text_of(now));
    }
    passing_.calls.push_back(std::move(call));
  }

  [[nodiscard]] bool is_own_argument(const Instruction* copy, unsigned number) const {
    while (copy != nullptr && copy->is_copy() && copy->operands[1].flags == 0) {
      if (!copy->operands[1].is_virtual()) {
        return fetches_.contains(copy) && copy->operands[1].reg() == number &&
               target_.whole(number) == number;
      }
      copy = definitions_.lookup(copy->operands[1].reg());
    }
    return false;
  }

  /// LLVM may load a callee's address into a register first.
  [[nodiscard]] llvm::StringRef callee_of(const Instruction& call) const {
    if (call.named() != nullptr) return call.named()->symbol();
    for (const Instruction* at = &call; at != nullptr;) {
      const Instruction* source = nullptr;
      for (const Operand& operand : at->operands) {
        if (operand.function != nullptr) return operand.function->getName();
        if (source == nullptr && operand.reads() && operand.is_virtual() &&
            (at == &call || at->is_copy()))
          source = definitions_.lookup(operand.reg());
      }
      at = source != nullptr && !source->is_call() ? source : nullptr;
    }
    return "";
  }

  /// The register allocator and the prologue go by these.
  void check_lists() const {
    std::set<unsigned> taken;
    for (const auto& [from, to] : passing_.on_entry) {
      if (!taken.insert(to).second) fail("two arguments share {}", target_.name_of(to).lower());
      if (from == to) continue;
      const auto is_it = [&, wanted = to](unsigned one) { return target_.whole(one) == wanted; };
      if (llvm::none_of(after_.arguments, is_it) || llvm::none_of(after_.blocks[0].live_in, is_it))
        fail("{} holds an argument, and is not listed as live", target_.name_of(to).lower());
    }
  }

  const Code& before_;
  const Code& after_;
  const Target& target_;
  Passing passing_;
  llvm::DenseMap<unsigned, const Instruction*> definitions_;
  /// Those that read a register as it was on entry.
  llvm::DenseSet<const Instruction*> fetches_;
};

/// Whether the callee finds each argument that it reads.
bool agree(const Passing::Places& passed, const Passing::Places& taken) {
  return llvm::all_of(taken, [&](const auto& place) {
    const auto found = passed.find(place.first);
    return found != passed.end() ? found->second == place.second : place.first == place.second;
  });
}

}  // namespace

Passing prove_conventions(const Code& before, const Code& after) {
  return Prover(before, after).run();
}

std::vector<Doubt> match_conventions(const std::vector<Passing>& all) {
  std::map<std::string_view, const Passing*> by_name;
  for (const Passing& one : all) by_name[one.function] = &one;
  const auto find = [&](const std::string& name) {
    const auto found = by_name.find(name);
    return found != by_name.end() ? found->second : nullptr;
  };
  std::vector<Doubt> doubts;
  for (const Passing& caller : all) {
    if (moves_any(caller.on_entry) && !caller.is_private)
      doubts.push_back({caller.function, "its arguments have moved, and others may call it"});
    for (const Passing::Call& call : caller.calls) {
      const Passing* callee = find(call.callee);
      if (callee != nullptr ? agree(call.places, callee->on_entry) &&
                                  (callee->is_private || !moves_any(call.places))
                            : !moves_any(call.places))
        continue;
      doubts.push_back(
          {caller.function, fmt::format("it does not put arguments where {} looks for them",
                                        call.callee.empty() ? "a callee" : call.callee)});
      if (callee != nullptr) doubts.push_back({call.callee, "a caller of it has failed the proof"});
    }
    for (const auto& [name, count] : caller.calls_in_source) {
      const Passing* callee = find(name);
      if (callee != nullptr && moves_any(callee->on_entry) &&
          std::ranges::count(caller.calls, name, &Passing::Call::callee) != count)
        doubts.push_back({name, fmt::format("a call of it in {} was not found", caller.function)});
    }
  }
  return doubts;
}

}  // namespace optswarm::proof
