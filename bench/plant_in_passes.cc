// plant_in_passes BEST.bc RECIPE.json FAULTS OUT.o
//
// Compiles a winner, and plants faults at random in what each of our passes puts out, FAULTS to a
// pass. One that the proof rejects is taken out again. The others stay in OUT.o, so that running it
// shows whether they were harmless. It prints a line for each: the step, the verdict, and the
// fault.

#include <fmt/format.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/VirtRegMap.h>

#include <functional>
#include <iostream>
#include <span>

#include "compiler/checks/proof.h"
#include "compiler/emit/codegen.h"
#include "compiler/ir/machines.h"
#include "compiler/ir/modules.h"
#include "proto/recipe_json.h"
#include "search/rng.h"
#include "system/files.h"

namespace optswarm {
namespace {

using llvm::MachineInstr;
using llvm::MachineOperand;
using machine::Scene;
using machine::Step;

constexpr std::array kSteps{"conventions", "registers", "frames",  "blocks",   "arranging",
                            "rewriting",   "sharing",   "packing", "literals", "call-sites"};
/// How many instructions on either side of a change count as the pass's output.
constexpr int kReach = 2;

struct Fault {
  std::string text;
  std::function<void()> undo;
};

std::string text_of(const MachineInstr& instruction) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  instruction.print(stream, /*IsStandalone=*/true, /*SkipOpers=*/false, /*SkipDebugLoc=*/true,
                    /*AddNewLine=*/false);
  return instruction.getMF()->getName().str() + ": " + text.substr(0, 120);
}

class Planter final : public machine::Observer {
 public:
  /// `clean` has seen the same module without faults, and `visits` counts the scenes of each step.
  Planter(const Proof& clean, std::map<Step, int> visits, int faults)
      : clean_(clean), visits_(std::move(visits)), faults_(faults) {}

  void before(const Scene& scene) override {
    proof_.before(scene);
    old_.clear();
    for (const llvm::MachineFunction* function : scene.functions) {
      for (const llvm::MachineBasicBlock& block : *function) {
        for (const MachineInstr& instruction : block) old_.insert(mark_of(instruction));
      }
    }
  }

  void after(const Scene& original) override {
    Scene scene = original;
    if (scene.step != Step::kFrame && scene.step != Step::kCallSites) {
      std::vector<MachineInstr*> places = places_in(scene);
      // A scene in which the pass did nothing leaves its share to the next.
      due_[scene.step] += static_cast<double>(faults_) / visits_.at(scene.step);
      for (int tries = 0; !places.empty() && due_[scene.step] >= 1 && tries < 100 * faults_;
           ++tries)
        due_[scene.step] -= static_cast<int>(try_one(scene, places));
    }
    proof_.after(scene);
  }

  llvm::Pass* pass_before(llvm::Pass& /*printer*/) override { return nullptr; }
  llvm::raw_pwrite_stream& watch(llvm::raw_pwrite_stream& object) override { return object; }

 private:
  /// It changes if the instruction does, or what follows it.
  static size_t mark_of(const MachineInstr& instruction) {
    const llvm::MachineBasicBlock& block = *instruction.getParent();
    const void* next = instruction.getNextNode();
    return llvm::hash_combine(
        &instruction, next != nullptr ? next : block.getNextNode(),
        llvm::hash_combine_range(instruction.operands_begin(), instruction.operands_end()));
  }

  std::vector<MachineInstr*> places_in(const Scene& scene) const {
    std::vector<MachineInstr*> places;
    for (llvm::MachineFunction* function : scene.functions) {
      for (llvm::MachineBasicBlock& block : *function) {
        std::vector<MachineInstr*> all;
        for (MachineInstr& one : block) {
          if (!one.isDebugInstr() && !one.isBundled() && !one.isPHI()) all.push_back(&one);
        }
        for (int i = 0; i < std::ssize(all); ++i) {
          const auto near = std::span(all).subspan(std::max(0, i - kReach));
          if (scene.step == Step::kRegisters ||
              llvm::any_of(near.first(std::min<size_t>(near.size(), (2 * kReach) + 1)),
                           [&](const MachineInstr* one) { return !old_.contains(mark_of(*one)); }))
            places.push_back(all[i]);
        }
      }
    }
    return places;
  }

  bool try_one(Scene& scene, std::vector<MachineInstr*>& places) {
    MachineInstr& place = *rng_.pick(places);
    const std::string where = text_of(place);
    const std::optional<Fault> fault = plant(scene, place, places);
    if (!fault) return false;
    const bool rejected = !proof_.try_out(scene, clean_).empty();
    std::cout << fmt::format("{}\t{}\t{} in {}\n", kSteps.at(static_cast<size_t>(scene.step)),
                             rejected ? "rejected" : "accepted", fault->text, where);
    if (rejected) fault->undo();
    std::erase_if(places, [](const MachineInstr* one) { return one->getParent() == nullptr; });
    return true;
  }

  std::optional<Fault> plant(Scene& scene, MachineInstr& place,
                             const std::vector<MachineInstr*>& places) {
    if (scene.step == Step::kRegisters) return reassign(place, *scene.registers);
    switch (rng_.below(7)) {
      case 0:
        return leave_out(place);
      case 1:
        return swap_with_next(place);
      case 2:
        return repeat(place);
      case 3:
        return scene.step == Step::kBlockOrder ? move_block(*place.getParent())
               : scene.step == Step::kPacking  ? move_function(scene, *place.getMF())
                                               : std::nullopt;
      default:
        return change_operand(place, *rng_.pick(places));
    }
  }

  static Fault leave_out(MachineInstr& place) {
    llvm::MachineBasicBlock& block = *place.getParent();
    const auto next = std::next(place.getIterator());
    place.removeFromParent();
    return {"left out", [&block, &place, next] { block.insert(next, &place); }};
  }

  static std::optional<Fault> swap_with_next(MachineInstr& place) {
    MachineInstr* next = place.getNextNode();
    if (next == nullptr || next->isBundled() || next->isDebugInstr()) return std::nullopt;
    next->moveBefore(&place);
    return Fault{"swapped with " + text_of(*next), [&place, next] { place.moveBefore(next); }};
  }

  static std::optional<Fault> repeat(MachineInstr& place) {
    if (place.getPreInstrSymbol() != nullptr || place.isLabel()) return std::nullopt;
    MachineInstr* copy = place.getMF()->CloneMachineInstr(&place);
    place.getParent()->insert(place.getIterator(), copy);
    return Fault{"repeated", [copy] { copy->removeFromParent(); }};
  }

  static std::optional<Fault> move_block(llvm::MachineBasicBlock& block) {
    llvm::MachineBasicBlock* next = block.getNextNode();
    if (next == nullptr) return std::nullopt;
    block.moveAfter(next);
    return Fault{"block moved", [&block, next] { block.moveBefore(next); }};
  }

  static std::optional<Fault> move_function(Scene& scene, llvm::MachineFunction& function) {
    const auto at = std::ranges::find(scene.functions, &function);
    if (at + 1 == scene.functions.end()) return std::nullopt;
    const auto exchange = [at] {
      auto& list = at[0]->getFunction().getParent()->getFunctionList();
      list.splice(at[0]->getFunction().getIterator(), list, at[1]->getFunction().getIterator());
      std::swap(at[0], at[1]);
    };
    exchange();
    return Fault{"function moved", exchange};
  }

  std::optional<Fault> change_operand(MachineInstr& place, const MachineInstr& other) {
    if (place.getNumOperands() == 0) return std::nullopt;
    const int index = rng_.below(static_cast<int>(place.getNumOperands()));
    MachineOperand& operand = place.getOperand(index);
    const std::string text = fmt::format("operand {} changed", index);
    if (operand.isImm()) {
      const auto flip = [&operand, bit = int64_t{1} << rng_.below(4)] {
        operand.setImm(operand.getImm() ^ bit);
      };
      flip();
      return Fault{text, flip};
    }
    // Once registers are dealt out, an implicit operand is no part of the code.
    if (operand.isReg() && operand.getReg().isPhysical() &&
        (!operand.isImplicit() || place.getMF()->getRegInfo().isSSA())) {
      const llvm::Register old = operand.getReg();
      const auto* kind =
          place.getMF()->getSubtarget().getRegisterInfo()->getMinimalPhysRegClass(old);
      if (kind == nullptr) return std::nullopt;
      const llvm::Register next =
          kind->getRegister(rng_.below(static_cast<int>(kind->getNumRegs())));
      if (next == old) return std::nullopt;
      operand.setReg(next);
      return Fault{text, [&operand, old] { operand.setReg(old); }};
    }
    if (operand.isMBB() && other.getMF() == place.getMF() &&
        other.getParent() != operand.getMBB()) {
      llvm::MachineBasicBlock* old = operand.getMBB();
      operand.setMBB(place.getMF()->getBlockNumbered(other.getParent()->getNumber()));
      return Fault{text, [&operand, old] { operand.setMBB(old); }};
    }
    return change_target(operand, other, text);
  }

  /// To what another place goes to.
  static std::optional<Fault> change_target(MachineOperand& operand, const MachineInstr& other,
                                            const std::string& text) {
    const auto set = [&operand](const MachineOperand& to) {
      to.isGlobal() ? operand.ChangeToGA(to.getGlobal(), to.getOffset(), to.getTargetFlags())
                    : operand.ChangeToMCSymbol(to.getMCSymbol());
    };
    for (const MachineOperand& one : other.operands()) {
      if ((!one.isGlobal() && !one.isMCSymbol()) || one.getType() != operand.getType() ||
          one.getTargetFlags() != operand.getTargetFlags() || one.isIdenticalTo(operand))
        continue;
      const MachineOperand old = operand;
      set(one);
      return Fault{text, [set, old] { set(old); }};
    }
    return std::nullopt;
  }

  std::optional<Fault> reassign(const MachineInstr& place, llvm::VirtRegMap& map) {
    for (const MachineOperand& operand : place.operands()) {
      if (!operand.isReg() || !operand.getReg().isVirtual() || !map.hasPhys(operand.getReg()))
        continue;
      const llvm::Register value = operand.getReg();
      const llvm::TargetRegisterClass& kind = *map.getRegInfo().getRegClass(value);
      const llvm::MCRegister old = map.getPhys(value);
      const llvm::MCRegister next =
          kind.getRegister(rng_.below(static_cast<int>(kind.getNumRegs())));
      if (next == old || map.getRegInfo().isReserved(next)) return std::nullopt;
      const auto set = [&map, value](llvm::MCRegister to) {
        map.clearVirt(value);
        map.assignVirt2Phys(value, to);
      };
      set(next);
      return Fault{"another register", [set, old] { set(old); }};
    }
    return std::nullopt;
  }

  const Proof& clean_;
  std::map<Step, int> visits_;
  int faults_;
  Proof proof_;
  Rng rng_{1, 0};
  std::set<size_t> old_;
  std::map<Step, double> due_;
};

/// Counts the scenes that a proof sees.
struct Counter final : machine::Observer {
  void before(const Scene& scene) override { proof.before(scene); }
  void after(const Scene& scene) override {
    proof.after(scene);
    ++visits[scene.step];
  }
  llvm::Pass* pass_before(llvm::Pass& /*printer*/) override { return nullptr; }
  llvm::raw_pwrite_stream& watch(llvm::raw_pwrite_stream& object) override { return object; }

  Proof proof;
  std::map<Step, int> visits;
};

std::string compile(const fs::path& bitcode, const pb::Recipe& recipe,
                    machine::Observer& observer) {
  Monitor monitor;
  Context context;
  context.llvm().setDiscardValueNames(true);
  const auto module = parse_bitcode(read_file(bitcode, SIZE_MAX), context);
  return CodeGenerator(monitor).compile(
      *module, {recipe.llc_flags().begin(), recipe.llc_flags().end()}, &observer);
}

}  // namespace
}  // namespace optswarm

int main(int count, char** words) {
  using namespace optswarm;
  if (count != 5) return 2;
  initialize_llvm();
  const pb::Recipe recipe = read_recipe(words[2]);
  Counter clean;
  compile(words[1], recipe, clean);
  Planter planter(clean.proof, clean.visits, std::stoi(words[3]));
  write_file(words[4], compile(words[1], recipe, planter));
}
