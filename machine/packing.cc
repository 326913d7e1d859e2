#include "machine/packing.h"

#include <llvm/ADT/EquivalenceClasses.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Target/TargetLoweringObjectFile.h>
#include <llvm/Target/TargetMachine.h>

#include <algorithm>

#include "machine/function_order.h"

namespace optswarm::machine {
namespace {

constexpr llvm::StringLiteral kSection = ".text.optswarm.packed";
constexpr int kWord = 4;
/// How far a function may move to save padding, in runs.
constexpr ptrdiff_t kLookAhead = 12;

/// Whether its code may move by two bytes. The only padding has to be that before the constants at
/// its end: LLVM leaves their loads some reach to spare, but none to branches and jump tables.
bool may_shift(const llvm::MachineFunction& function, const Packing& packing) {
  bool aligned = false;
  for (const llvm::MachineBasicBlock& block : function) {
    if (block.getAlignment() > kWord) return false;
    aligned |= block.getAlignment() == kWord;
    for (const llvm::MachineInstr& instruction : block) {
      const llvm::StringRef name = name_of(instruction);
      if (llvm::is_contained(packing.aligned_tables, name) ||
          (aligned != (name == packing.literal) && !instruction.isMetaInstruction()))
        return false;
    }
  }
  return function.getAlignment() <= kWord;
}

/// The jump that a function's code ends with, if nothing depends on a condition.
llvm::MachineInstr* last_jump(llvm::MachineFunction& function, const Sizes& sizes) {
  const auto last = function.back().getLastNonDebugInstr();
  if (last == function.back().end() || !sizes.shrinks(*last)) return nullptr;
  return function.getSubtarget().getInstrInfo()->isPredicated(*last) ? nullptr : &*last;
}

bool is_all_of_function(const llvm::MachineInstr& jump) {
  return llvm::all_of(*jump.getMF(), [&](const llvm::MachineBasicBlock& block) {
    return llvm::all_of(block, [&](const llvm::MachineInstr& one) {
      return &one == &jump || one.isMetaInstruction();
    });
  });
}

/// A function that the linker must retain has a section of its own, whatever its name.
bool share_section(const llvm::MachineFunction& one, const llvm::MachineFunction& other) {
  const llvm::TargetMachine& machine = one.getTarget();
  const llvm::TargetLoweringObjectFile& file = *machine.getObjFileLowering();
  return file.SectionForGlobal(&one.getFunction(), machine) ==
         file.SectionForGlobal(&other.getFunction(), machine);
}

class Packer {
 public:
  explicit Packer(const Functions& functions)
      : functions_(functions),
        packing_(architecture_of(*functions.front()).packing().value()),
        sizes_(*functions.front()) {
    for (llvm::MachineFunction* function : functions) {
      code_[&function->getFunction()] = function;
      function->getFunction().setSection(function->getTarget().getUniqueSectionNames() ? kSection
                                                                                       : ".text");
      if (!may_shift(*function, packing_)) continue;
      shifting_.insert(function);
      function->setAlignment(llvm::Align(2));
    }
  }

  Functions run() {
    std::vector<Functions> runs = arranged(gathered(join()));
    guess_wide_jumps(runs);
    save_padding(runs);
    packing_.near_only.empty() ? shorten_jumps() : shorten_jumps_that_reach(runs);
    Functions all;
    for (const Functions& run : runs) llvm::append_range(all, run);
    return all;
  }

 private:
  /// Lets functions run on into the one that they would jump to. Those that nothing jumps to come
  /// first, since they can go anywhere.
  std::vector<Functions> join() {
    llvm::DenseMap<const llvm::Function*, int> jumps;
    for_each_jump([&](llvm::MachineInstr& jump) { ++jumps[callee_of(jump)]; });
    Functions candidates = functions_;
    std::ranges::stable_sort(candidates, {}, [&](const llvm::MachineFunction* function) {
      return jumps.lookup(&function->getFunction());
    });
    llvm::DenseMap<llvm::MachineFunction*, llvm::MachineFunction*> next;
    llvm::DenseSet<llvm::MachineFunction*> entered;
    llvm::EquivalenceClasses<llvm::MachineFunction*> joined;
    for (llvm::MachineFunction* function : candidates) {
      llvm::MachineInstr* jump = last_jump(*function, sizes_);
      llvm::MachineFunction* callee = jump != nullptr ? code_.lookup(callee_of(*jump)) : nullptr;
      if (callee == nullptr || joined.isEquivalent(function, callee) || entered.contains(callee) ||
          is_all_of_function(*jump) || !share_section(*function, *callee))
        continue;
      erase(*jump);
      joined.unionSets(function, next[function] = callee);
      entered.insert(callee);
    }
    std::vector<Functions> runs;
    for (llvm::MachineFunction* function : functions_) {
      if (entered.contains(function)) continue;
      for (runs.emplace_back(); function != nullptr; function = next.lookup(function))
        runs.back().push_back(function);
    }
    return runs;
  }

  void for_each_jump(llvm::function_ref<void(llvm::MachineInstr&)> visit) const {
    for (llvm::MachineFunction* function : functions_) {
      for (llvm::MachineBasicBlock& block : *function) {
        for (llvm::MachineInstr& instruction : llvm::make_early_inc_range(block)) {
          if (sizes_.shrinks(instruction)) visit(instruction);
        }
      }
    }
  }

  /// Puts each run that ends in a jump which has to be near just before the run that it jumps into.
  std::vector<Functions> gathered(std::vector<Functions> runs) const {
    llvm::DenseMap<const llvm::Function*, size_t> places;
    for (const auto& [place, run] : llvm::enumerate(runs)) {
      for (const llvm::MachineFunction* function : run) places[&function->getFunction()] = place;
    }
    for_each_jump([&](llvm::MachineInstr& jump) {
      if (name_of(jump) != packing_.near_only) return;
      const size_t from = places.at(&jump.getMF()->getFunction());
      const size_t to = places.at(callee_of(jump));
      if (from == to) return;
      for (const llvm::MachineFunction* moved : runs[from]) places[&moved->getFunction()] = to;
      runs[to].insert(runs[to].begin(), runs[from].begin(), runs[from].end());
      runs[from].clear();
    });
    std::erase_if(runs, std::mem_fn(&Functions::empty));
    return runs;
  }

  /// Where each function and each jump lies, if all jumps are short and nothing is padded; or, for
  /// a `bound` on each distance, if all are as they stand and all padding is at its longest.
  struct Offsets {
    llvm::DenseMap<const llvm::Function*, int> starts;
    llvm::DenseMap<const llvm::MachineInstr*, int> jumps;

    [[nodiscard]] bool is_near(const llvm::MachineInstr& jump) const {
      return std::abs(starts.lookup(callee_of(jump)) - jumps.lookup(&jump)) <= kNear;
    }
  };
  [[nodiscard]] Offsets offsets_in(const std::vector<Functions>& runs, bool bound) const {
    Offsets offsets;
    int offset = 0;
    const auto pad = [&](llvm::Align alignment) {
      if (bound) offset += std::max(0, static_cast<int>(alignment.value()) - 2);
    };
    for (const Functions& run : runs) {
      for (const llvm::MachineFunction* function : run) {
        pad(alignment_of(*function));
        offsets.starts[&function->getFunction()] = offset;
        for (const llvm::MachineBasicBlock& block : *function) {
          pad(block.getAlignment());
          for (const llvm::MachineInstr& instruction : block) {
            const bool shrinks = sizes_.shrinks(instruction);
            if (shrinks) offsets.jumps[&instruction] = offset;
            offset += shrinks && !bound ? 2 : sizes_.bytes(instruction);
          }
        }
      }
    }
    return offsets;
  }

  void guess_wide_jumps(const std::vector<Functions>& runs) {
    const Offsets offsets = offsets_in(runs, /*bound=*/false);
    for_each_jump([&](llvm::MachineInstr& jump) {
      if (!shifting_.contains(jump.getMF()) || !offsets.is_near(jump)) wide_.insert(&jump);
    });
  }

  void shorten(llvm::MachineInstr& jump) const {
    const llvm::MachineInstrBuilder made =
        add(*jump.getParent(), jump, packing_.short_jump, jump.getDebugLoc());
    for (const llvm::MachineOperand& operand : jump.explicit_operands()) made.add(operand);
    erase(jump);
  }

  /// The assembler widens a short jump that turns out not to reach.
  void shorten_jumps() const {
    for_each_jump([&](llvm::MachineInstr& jump) {
      if (shifting_.contains(jump.getMF())) shorten(jump);
    });
  }

  /// Where it does not, a jump has to be sure to reach. Each that shrinks brings others nearer.
  void shorten_jumps_that_reach(const std::vector<Functions>& runs) const {
    for (bool changed = true; std::exchange(changed, false);) {
      const Offsets offsets = offsets_in(runs, /*bound=*/true);
      for_each_jump([&](llvm::MachineInstr& jump) {
        const llvm::MachineFunction* callee = code_.lookup(callee_of(jump));
        const bool reaches = shifting_.contains(jump.getMF()) && callee != nullptr &&
                             share_section(*jump.getMF(), *callee) && offsets.is_near(jump);
        if (!reaches && name_of(jump) != packing_.near_only) return;
        shorten(jump);
        changed = true;
      });
    }
  }

  struct Extent {
    int padding = 0;
    int end = 0;
  };
  [[nodiscard]] Extent extent_of(const Functions& run, int start) const {
    Extent extent{.end = start};
    const auto align = [&](llvm::Align alignment) {
      const auto padding = static_cast<int>(llvm::offsetToAlignment(extent.end, alignment));
      extent.padding += padding;
      extent.end += padding;
    };
    for (const llvm::MachineFunction* function : run) {
      align(alignment_of(*function));
      for (const llvm::MachineBasicBlock& block : *function) {
        align(block.getAlignment());
        for (const llvm::MachineInstr& instruction : block) {
          const bool is_short = sizes_.shrinks(instruction) && !wide_.contains(&instruction);
          extent.end += is_short ? 2 : sizes_.bytes(instruction);
        }
      }
    }
    return extent;
  }

  /// Where a run would need padding, one of those that follow it goes first.
  void save_padding(std::vector<Functions>& runs) const {
    int offset = 0;
    for (auto place = runs.begin(); place != runs.end(); ++place) {
      const auto end = place + std::min(kLookAhead, runs.end() - place);
      if (extent_of(*place, offset).padding > extent_of(*place, offset + 2).padding) {
        const auto filler = std::find_if(place + 1, end, [&](const Functions& run) {
          const Extent extent = extent_of(run, offset);
          return extent.padding == 0 && (extent.end - offset) % kWord != 0;
        });
        if (filler != end) std::rotate(place, filler, filler + 1);
      }
      offset = extent_of(*place, offset).end;
    }
  }

  const Functions& functions_;
  Packing packing_;
  Sizes sizes_;
  llvm::DenseMap<const llvm::Function*, llvm::MachineFunction*> code_;
  llvm::DenseSet<const llvm::MachineFunction*> shifting_;
  /// The jumps that will probably end up wide.
  llvm::DenseSet<const llvm::MachineInstr*> wide_;
};

}  // namespace

llvm::SetVector<llvm::Value*> needed_together(llvm::Module& module) {
  llvm::DenseMap<llvm::Value*, std::vector<llvm::Value*>> needs;
  for (llvm::GlobalValue& needed : module.global_values()) {
    llvm::SetVector<llvm::User*> users(needed.user_begin(), needed.user_end());
    for (size_t i = 0; i < users.size(); ++i) {
      if (auto* instruction = llvm::dyn_cast<llvm::Instruction>(users[i])) {
        needs[instruction->getFunction()].push_back(&needed);
      } else if (llvm::isa<llvm::GlobalValue>(users[i])) {
        needs[users[i]].push_back(&needed);
      } else {
        users.insert(users[i]->user_begin(), users[i]->user_end());
      }
    }
  }
  llvm::SetVector<llvm::Value*> most;
  for (llvm::GlobalValue& root : module.global_values()) {
    // `llvm.used` names symbols that the linker may yet drop.
    if (root.hasLocalLinkage() || root.hasAppendingLinkage() || most.contains(&root)) continue;
    llvm::SetVector<llvm::Value*> reached;
    reached.insert(&root);
    for (size_t i = 0; i < reached.size(); ++i) {
      const std::vector<llvm::Value*>& next = needs[reached[i]];
      reached.insert(next.begin(), next.end());
    }
    if (reached.size() > most.size()) most = std::move(reached);
  }
  return most;
}

void admit_to_packing(llvm::Module& module) {
  const llvm::Triple triple(module.getTargetTriple());
  const Architecture* architecture = architecture_for(triple);
  const auto packing = architecture != nullptr ? architecture->packing() : std::nullopt;
  if (!packing || !packing->admits(triple)) return;
  for (llvm::Value* value : needed_together(module)) {
    auto* function = llvm::dyn_cast<llvm::Function>(value);
    if (function != nullptr && function->hasFnAttribute(kOrderFunctions))
      function->addFnAttr(kOrderFunctions, kAdmitted);
  }
}

Functions pack(const Functions& functions) {
  Functions ordered;
  Functions packed;
  for (llvm::MachineFunction* function : functions)
    (is_packed(&function->getFunction()) ? packed : ordered).push_back(function);
  // The linker drops a section's entries for the unwinder if they only repeat the one before them.
  std::ranges::stable_sort(ordered, std::greater{}, [](const llvm::MachineFunction* function) {
    return std::pair(function->getFunction().needsUnwindTableEntry(), function->getAlignment());
  });
  if (!packed.empty()) llvm::append_range(ordered, Packer(packed).run());
  return ordered;
}

}  // namespace optswarm::machine
