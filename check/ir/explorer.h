// Looks for inputs that take a function through all of its blocks, and tries both versions on them.
#pragma once

#include <llvm/ADT/DenseSet.h>

#include <deque>
#include <functional>

#include "check/ir/machine.h"

namespace optswarm::check {

using Blocks = llvm::DenseSet<const llvm::BasicBlock*>;

/// What one input showed.
struct Trial {
  enum Result : uint8_t { kDropped, kSame, kDiffers };

  Result result = kDropped;
  bool out_of_fuel = false;
  /// In instructions run.
  uint64_t work = 0;
  std::vector<Draw> draws{};
  /// What the check could not run, if it came to such a thing.
  std::string unsupported{};
  /// For a difference.
  std::string input{};
  Difference difference{};
  /// The internal variables that it depends on, by name.
  std::vector<std::string> assumed{};
};

/// Runs both versions on one input.
Trial try_input(Code& code, const llvm::Function& first, const llvm::Function& second,
                const Input& input, uint64_t fuel, Observer* observer = nullptr);

class Explorer final : Observer {
 public:
  /// Whether a difference stands, or comes from an input that the program cannot have.
  using Confirm = std::function<bool(const Input&, const Trial&, uint64_t fuel)>;

  /// It adds to `covered` the first version's blocks that ran, and whose outcome was compared.
  Explorer(Code& code, const llvm::Function& first, const llvm::Function& second, Blocks& covered,
           Confirm confirm);

  /// Goes on until it has done so much more work, found a difference, or for `patience` runs
  /// nothing new.
  void explore(uint64_t work, uint32_t patience);

  /// Whether all that it has come to is covered, with all that follows it.
  [[nodiscard]] bool is_saturated() const;

  uint32_t compared = 0;
  uint64_t work_done = 0;
  std::string unsupported;
  std::optional<Trial> difference;

 private:
  struct Kept {
    Input input;
    std::vector<Draw> draws;
  };
  /// A value that would take a comparison the other way, as a change to the value it comes from.
  struct Hint {
    uint16_t origin;
    Bits seen;
    Bits wanted;
    bool own;
  };

  void enter(const llvm::BasicBlock& block, size_t draws) override;
  void compare(const llvm::Instruction& instruction, const Cell& left, const Cell& right,
               unsigned width) override;
  void suggest(const llvm::Instruction& call, llvm::ArrayRef<Cell> bytes) override;
  void commit() override;

  uint64_t roll() { return mix(++rolls_, 7); }
  Input next_input();
  void mutate(Input& input, const std::vector<Draw>& draws);
  void follow_hints(const Input& input, const Trial& trial);
  /// For a run that came to blocks not yet covered, and then went wrong: ways to end it well.
  void rescue(const Input& input, const Trial& trial);
  void shrink(Input input, uint64_t fuel);

  Code& code_;
  const llvm::Function& first_;
  const llvm::Function& second_;
  Blocks& covered_;
  Confirm confirm_;
  uint64_t fuel_;
  uint64_t rolls_ = 0;
  uint32_t runs_ = 0;
  std::vector<Kept> kept_;
  std::deque<Input> queue_;
  Blocks reached_;
  llvm::DenseMap<const llvm::BasicBlock*, uint8_t> rescues_;
  /// For each comparison: the outcomes seen, and the hints followed.
  llvm::DenseMap<const llvm::Instruction*, std::pair<uint8_t, uint16_t>> sites_;

  // Of the run under way.
  llvm::SmallSetVector<const llvm::BasicBlock*, 16> uncovered_;
  size_t committed_ = 0;
  /// The values generated before each of those blocks.
  std::vector<size_t> draws_before_;
  llvm::SmallDenseSet<const llvm::Instruction*, 16> hinted_;
  std::vector<Hint> hints_;
  std::vector<std::vector<Cell>> texts_;
  bool novel_ = false;
};

}  // namespace optswarm::check
