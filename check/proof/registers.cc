#include "check/proof/registers.h"

#include <llvm/CodeGen/MachineRegisterInfo.h>

#include "system/error.h"

namespace optswarm::proof {
namespace {

/// A cell is one unit of one value. The first cells are the units themselves, for the values that
/// the code already keeps in registers of the machine.
struct Cells {
  llvm::BitVector written;
  llvm::BitVector lost;

  /// Returns whether that added anything.
  bool merge(const Cells& other) {
    const bool adds = other.written.test(written) || other.lost.test(lost);
    written |= other.written;
    lost |= other.lost;
    return adds;
  }
};

class Prover {
 public:
  Prover(const Code& code, const Assignment& assignment)
      : code_(code),
        target_(*code.target),
        assignment_(assignment),
        count_(target_.info.getNumRegUnits()),
        tenants_(count_) {
    for (const Block& block : code.blocks) {
      for (const Instruction& instruction : block.instructions) {
        for (const Operand& operand : instruction.operands) admit(operand, instruction);
      }
    }
    for (llvm::BitVector& tenants : tenants_) {
      if (!tenants.empty()) tenants.resize(count_);
    }
  }

  void run() const {
    const std::vector<size_t> places = code_.places();
    const Cells none{llvm::BitVector(count_), llvm::BitVector(count_)};
    std::vector<Cells> entries(code_.blocks.size(), none);
    llvm::BitVector due(code_.blocks.size(), true);
    while (due.any()) {
      for (size_t place = 0; place < code_.blocks.size(); ++place) {
        if (!due[place]) continue;
        due.reset(place);
        const Block& block = code_.blocks[place];
        Cells cells = entries[place];
        // The caller has written these, or the unwinder.
        for (const unsigned number : block.live_in) {
          if (place != 0 && !block.is_landing_pad) break;
          for (const unsigned unit : target_.units(number)) {
            cells.written.set(unit);
            cells.lost.reset(unit);
          }
        }
        for (const Instruction& instruction : block.instructions) step(instruction, cells);
        for (const int number : block.successors) {
          if (entries[places[number]].merge(cells)) due.set(places[number]);
        }
      }
    }
  }

 private:
  void admit(const Operand& operand, const Instruction& instruction) {
    if (!operand.is_virtual() || first_cells_.contains(operand.reg())) return;
    const Assignment::Entry entry = assignment_.entries.lookup(operand.reg());
    if (!entry.is_in_class || target_.overlaps(code_.reserved, entry.physical)) {
      fail("\"{}\" may not use {}", code_.text_of(instruction),
           target_.name_of(entry.physical).lower());
    }
    first_cells_[operand.reg()] = count_;
    for (const unsigned unit : target_.units(entry.physical)) {
      tenants_[unit].resize(++count_);
      tenants_[unit].set(count_ - 1);
    }
  }

  /// The register that holds all of its value; 0 if it has none.
  [[nodiscard]] unsigned home_of(const Operand& operand) const {
    return operand.is_virtual() ? assignment_.entries.lookup(operand.reg()).physical
                                : operand.reg();
  }

  /// The part of that which the operand names.
  [[nodiscard]] unsigned part_of(const Operand& operand) const {
    const unsigned home = home_of(operand);
    return home != 0 && operand.flags != 0 ? target_.info.getSubReg(home, operand.flags).id()
                                           : home;
  }

  [[nodiscard]] unsigned cell(const Operand& operand, unsigned unit) const {
    if (!operand.is_virtual()) return unit;
    const llvm::ArrayRef<unsigned> units = target_.units(home_of(operand));
    return first_cells_.lookup(operand.reg()) + (llvm::find(units, unit) - units.begin());
  }

  /// Without lanes, LLVM takes the first write of a part for a write of the whole.
  [[nodiscard]] unsigned overwritten_by(const Operand& operand) const {
    const bool whole = operand.is_undef && !assignment_.entries.lookup(operand.reg()).has_lanes;
    return whole ? home_of(operand) : part_of(operand);
  }

  void overwrite(unsigned unit, Cells& cells) const {
    if (tenants_[unit].empty()) return;
    scratch_ = tenants_[unit];
    scratch_ &= cells.written;
    cells.lost |= scratch_;
  }

  void write(const Operand& operand, bool in_place, Cells& cells) const {
    for (const unsigned unit : target_.units(in_place ? 0 : overwritten_by(operand))) {
      overwrite(unit, cells);
      if (cells.written[unit]) cells.lost.set(unit);
    }
    for (const unsigned unit : target_.units(operand.is_undef ? home_of(operand) : 0)) {
      cells.written.reset(cell(operand, unit));
      cells.lost.reset(cell(operand, unit));
    }
    for (const unsigned unit : target_.units(part_of(operand))) {
      cells.written.set(cell(operand, unit));
      cells.lost.reset(cell(operand, unit));
    }
  }

  void step(const Instruction& instruction, Cells& cells) const {
    const std::vector<Operand>& operands = instruction.operands;
    for (const Operand& operand : operands) {
      if (operand.writes() && operand.is_early) write(operand, false, cells);
    }
    for (const Operand& operand : operands) {
      for (const unsigned unit : target_.units(operand.reads() ? part_of(operand) : 0)) {
        if (!cells.lost[cell(operand, unit)]) continue;
        fail("\"{}\" finds {} overwritten", code_.text_of(instruction),
             target_.name_of(part_of(operand)).lower());
      }
    }
    for (const Operand& operand : operands) {
      if (operand.kind != Operand::Kind::kMask) continue;
      for (unsigned unit = 0; unit < tenants_.size(); ++unit) {
        if (operand.preserved()[unit]) continue;
        overwrite(unit, cells);
        cells.written.reset(unit);
        cells.lost.reset(unit);
      }
    }
    const bool in_place = instruction.is_copy() && part_of(operands[0]) == part_of(operands[1]);
    for (const Operand& operand : operands) {
      if (!operand.writes()) continue;
      for (const Operand* other = operands.data(); other != &operand; ++other) {
        if (other->writes() && other->reg() != operand.reg() &&
            (other->is_virtual() || operand.is_virtual()) && part_of(operand) != 0 &&
            part_of(*other) != 0 && target_.info.regsOverlap(part_of(operand), part_of(*other)))
          fail("\"{}\" writes one register twice", code_.text_of(instruction));
      }
      if (!operand.is_early) write(operand, in_place && &operand == operands.data(), cells);
    }
  }

  const Code& code_;
  const Target& target_;
  const Assignment& assignment_;
  unsigned count_;
  /// For each unit, the cells of virtual registers that lie in it; empty if there are none.
  std::vector<llvm::BitVector> tenants_;
  llvm::DenseMap<unsigned, unsigned> first_cells_;
  mutable llvm::BitVector scratch_;
};

}  // namespace

Assignment Assignment::of(const llvm::VirtRegMap& map) {
  const llvm::MachineRegisterInfo& values = map.getRegInfo();
  Assignment assignment;
  for (unsigned index = 0; index < values.getNumVirtRegs(); ++index) {
    const llvm::Register value = llvm::Register::index2VirtReg(index);
    if (values.reg_nodbg_empty(value) || !map.hasPhys(value)) continue;
    assignment.entries[value.id()] = {
        .physical = map.getPhys(value).id(),
        .is_in_class = values.getRegClass(value)->contains(map.getPhys(value)),
        .has_lanes = values.shouldTrackSubRegLiveness(value)};
  }
  return assignment;
}

void prove_registers(const Code& before, const Code& after, const Assignment& assignment) {
  if (before.blocks != after.blocks) fail("its instructions have changed with its registers");
  Prover(after, assignment).run();
}

}  // namespace optswarm::proof
