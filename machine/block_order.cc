#include "machine/block_order.h"

#include <llvm/CodeGen/MachineJumpTableInfo.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "machine/arch/architecture.h"
#include "machine/atomic_loops.h"
#include "search/rng.h"

namespace optswarm::machine {
namespace {

using llvm::MachineBasicBlock;
using Order = std::vector<int>;

/// Moves for each block, and a bound on their work in blocks looked at.
constexpr int64_t kMovesPerBlock = 40;
constexpr int64_t kMostWork = 6'000'000;
/// In bytes: how much worse an order may be taken at first.
constexpr double kTemperature = 0.6;

struct Block {
  MachineBasicBlock* code = nullptr;
  /// Without the branches below.
  int bytes = 0;
  /// Where it goes if its condition holds, and else; -1 for nowhere.
  int taken = -1;
  int other = -1;
  llvm::SmallVector<llvm::MachineOperand, 4> condition{};
  BranchRange branch{};
  /// It runs on into `other` by an ending that cannot be rewritten.
  bool glued = false;
  int unless_last = 0;
  /// The targets of its table of one-byte offsets, and the table's length.
  std::vector<int> table{};
  int entries = 0;
};

class Layout {
 public:
  explicit Layout(llvm::MachineFunction& function)
      : function_(function),
        info_(*function.getSubtarget().getInstrInfo()),
        architecture_(architecture_of(function)),
        jump_(architecture_.jump_range()),
        table_range_(architecture_.byte_table_range()) {
    llvm::DenseMap<const MachineBasicBlock*, int> numbers;
    for (MachineBasicBlock& block : function) numbers[&block] = static_cast<int>(numbers.size());
    const Sizes sizes(function);
    for (MachineBasicBlock& block : function) blocks_.push_back(read(block, numbers, sizes));
    starts_.resize(blocks_.size());
    endings_.resize(blocks_.size());
  }

  bool improve() {
    const int count = static_cast<int>(blocks_.size());
    Order order(count);
    std::iota(order.begin(), order.end(), 0);
    const int first = cost(order);
    int now = first;
    int least = first;
    Order best = order;
    Order trial;
    Rng rng(0, 0);
    const int64_t moves = std::min(kMovesPerBlock * count, kMostWork / count);
    for (int64_t move = 0; move < moves; ++move) {
      trial = order;
      if (!shifted(trial, rng)) continue;
      const int bytes = cost(trial);
      const double temperature =
          moves < kMovesPerBlock * count ? 0 : kTemperature * (moves - move) / moves;
      if (bytes > now - temperature * std::log(1 - rng.unit())) continue;
      order.swap(trial);
      now = bytes;
      if (now < least) std::tie(least, best) = std::pair(now, order);
    }
    if (least < first) apply(best);
    return least < first;
  }

 private:
  Block read(MachineBasicBlock& code, const llvm::DenseMap<const MachineBasicBlock*, int>& numbers,
             const Sizes& sizes) const {
    Block block{.code = &code};
    MachineBasicBlock* taken = nullptr;
    MachineBasicBlock* other = nullptr;
    bool plain = !info_.analyzeBranch(code, taken, other, block.condition);
    auto reversed = block.condition;
    // A condition of two branches knows where it falls through to.
    plain = plain && (reversed.empty() || !info_.reverseBranchCondition(reversed)) &&
            llvm::count_if(code.terminators(), [](const llvm::MachineInstr& one) {
              return !one.isDebugInstr() && !one.isUnconditionalBranch();
            }) == (block.condition.empty() ? 0 : 1);
    for (const llvm::MachineInstr& instruction : code) {
      if (!plain || !instruction.isTerminator()) block.bytes += sizes.bytes(instruction);
      if (table_range_ > 0) read_table(instruction, numbers, block);
    }
    block.unless_last = architecture_.bytes_unless_last(code);
    MachineBasicBlock* next = code.getNextNode();
    if (next != nullptr && (!code.isSuccessor(next) || (plain && next->isEHPad()))) next = nullptr;
    if (!plain) {
      block.glued = next != nullptr && code.canFallThrough();
      block.other = block.glued ? numbers.lookup(next) : -1;
      return block;
    }
    if (block.condition.empty()) other = std::exchange(taken, nullptr);
    if (other == nullptr) other = next;
    block.other = other != nullptr ? numbers.lookup(other) : -1;
    if (taken == nullptr || other == nullptr) return block;
    block.taken = numbers.lookup(taken);
    block.branch = architecture_.branch_range(code, block.condition);
    return block;
  }

  void read_table(const llvm::MachineInstr& instruction,
                  const llvm::DenseMap<const MachineBasicBlock*, int>& numbers,
                  Block& block) const {
    for (const llvm::MachineOperand& operand : instruction.operands()) {
      if (!operand.isJTI() || !instruction.isTerminator()) continue;
      const auto& targets = function_.getJumpTableInfo()->getJumpTables()[operand.getIndex()].MBBs;
      block.entries = static_cast<int>(targets.size());
      block.bytes += block.entries;
      for (const MachineBasicBlock* target : block.code->successors())
        block.table.push_back(numbers.lookup(target));
    }
  }

  /// Moves a run of blocks next to a block that leads to it, or that it leads to.
  bool shifted(Order& order, Rng& rng) const {
    const int count = static_cast<int>(order.size());
    const int from = rng.below(count);
    const Block& block = blocks_[order[from]];
    const int target = !block.table.empty()                  ? rng.pick(block.table)
                       : block.taken >= 0 && rng.chance(0.5) ? block.taken
                                                             : block.other;
    if (target < 0) return false;
    const int to = static_cast<int>(std::ranges::find(order, target) - order.begin());
    const auto runs_on = [&](int place) {
      if (place <= 0 || place >= count) return false;
      const Block& before = blocks_[order[place - 1]];
      return before.other == order[place] || before.taken == order[place];
    };
    const bool forward = rng.chance(0.5);
    int begin = forward ? to : from;
    int end = begin + 1;
    int place = forward ? from + 1 : to;
    // Or it keeps what falls through, and only comes nearer.
    if (rng.chance(0.35)) {
      while (runs_on(forward ? begin : end)) forward ? --begin : ++end;
      while (runs_on(place)) forward ? ++place : --place;
    }
    const auto grow = [&] { forward ? ++end : --begin; };
    const auto is_free = [&] {
      return forward ? end < count && end != place : begin > 1 && begin != place;
    };
    do {
      while (is_free() && runs_on(forward ? end : begin) && rng.chance(0.95)) grow();
    } while (is_free() && rng.chance(0.25) && (grow(), true));
    if (begin == 0 || place == 0 || (place >= begin && place <= end)) return false;
    const auto at = [&](int index) { return order.begin() + index; };
    std::rotate(at(std::min(place, begin)), at(place < begin ? begin : end),
                at(std::max(place, end)));
    return true;
  }

  [[nodiscard]] static int bytes_for(const BranchRange& range, int distance) {
    if (distance > 2 && distance <= range.free_ahead) return 0;
    return distance >= -range.back && distance <= range.ahead ? range.near : range.far;
  }

  /// The bytes of a block's branches, and whether its condition is best reversed.
  [[nodiscard]] std::pair<int, bool> ending(int number, int next) const {
    constexpr int kNever = 1 << 16;
    const Block& block = blocks_[number];
    const auto distance = [&](int target) {
      return starts_[target] - starts_[number] - block.bytes;
    };
    const auto jump = [&](int target) {
      return target == next || target < 0 ? 0 : bytes_for(jump_, distance(target));
    };
    if (block.glued) return {block.other == next ? 0 : kNever, false};
    int bytes = next >= 0 ? block.unless_last : 0;
    bool fits = true;
    for (const int target : block.table) {
      bytes += distance(target) < 0 ? jump_.far : 0;
      fits &= distance(target) + block.entries < table_range_;
    }
    if (block.taken < 0) return {bytes + jump(block.other) + (fits ? 0 : block.entries), false};
    const int as_it_is = bytes_for(block.branch, distance(block.taken)) + jump(block.other);
    const int reversed = bytes_for(block.branch, distance(block.other)) + jump(block.taken);
    const bool reverse = block.taken == next || (block.other != next && reversed < as_it_is);
    return {reverse ? reversed : as_it_is, reverse};
  }

  /// Takes every branch for near, and then looks twice, since far ones push the others apart.
  int cost(const Order& order) {
    const int count = static_cast<int>(order.size());
    const auto next = [&](int place) { return place + 1 < count ? order[place + 1] : -1; };
    for (int place = 0; place < count; ++place) {
      const Block& block = blocks_[order[place]];
      const bool jumps =
          block.other >= 0 && block.other != next(place) && block.taken != next(place);
      endings_[place] = (block.taken >= 0 ? block.branch.near : 0) + (jumps ? jump_.near : 0);
    }
    int total = 0;
    for (int look = 0, grown = 1; look < 2 && grown > 0; ++look) {
      for (int place = 0, start = 0; place < count; ++place) {
        starts_[order[place]] = start;
        start += blocks_[order[place]].bytes + endings_[place];
      }
      total = grown = 0;
      for (int place = 0; place < count; ++place) {
        const int bytes = ending(order[place], next(place)).first;
        grown += bytes - std::exchange(endings_[place], bytes);
        total += bytes;
      }
    }
    return total;
  }

  void apply(const Order& order) {
    cost(order);
    for (const int number : order) function_.splice(function_.end(), blocks_[number].code);
    for (size_t place = 0; place < order.size(); ++place) {
      Block& block = blocks_[order[place]];
      if (block.glued || block.other < 0) continue;
      const int next = place + 1 < order.size() ? order[place + 1] : -1;
      if (ending(order[place], next).second) {
        info_.reverseBranchCondition(block.condition);
        std::swap(block.taken, block.other);
      }
      const llvm::DebugLoc line = block.code->findBranchDebugLoc();
      info_.removeBranch(*block.code);
      MachineBasicBlock* other = block.other != next ? blocks_[block.other].code : nullptr;
      if (block.taken >= 0) {
        info_.insertBranch(*block.code, blocks_[block.taken].code, other, block.condition, line);
      } else if (other != nullptr) {
        info_.insertBranch(*block.code, other, nullptr, {}, line);
      }
    }
  }

  llvm::MachineFunction& function_;
  const llvm::TargetInstrInfo& info_;
  const Architecture& architecture_;
  BranchRange jump_;
  int table_range_;
  std::vector<Block> blocks_;
  /// By block, and by place.
  std::vector<int> starts_;
  std::vector<int> endings_;
};

/// Whether a later pass relies on the order: LLVM writes unwind rules for a prologue that comes
/// before what it frames. The blocks of an atomic loop have to stay close together.
bool is_pinned(const llvm::MachineFunction& function) {
  for (const MachineBasicBlock& block : function) {
    for (const llvm::MachineInstr& instruction : block) {
      const bool late_prologue = !block.isEntryBlock() &&
                                 function.getFunction().needsUnwindTableEntry() &&
                                 instruction.getFlag(llvm::MachineInstr::FrameSetup);
      if (late_prologue ||
          (instruction.isTerminator() && architecture_of(function).pins_blocks(instruction)))
        return true;
    }
  }
  return function.hasEHFunclets() || function.hasBBSections() ||
         !blocks_of_atomic_loops(function).empty();
}

}  // namespace

bool order_blocks(llvm::MachineFunction& function) {
  return function.size() > 2 && !is_pinned(function) && Layout(function).improve();
}

}  // namespace optswarm::machine
