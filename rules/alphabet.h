// The instructions from which the miner spells shorter code for one window.
#pragma once

#include <map>

#include "rules/rule.h"

namespace optswarm::rules {

struct Letter {
  Instance instance;
  const emulator::Instruction* meaning;
  int bytes;
  /// It counts the letters before it.
  int number;
};

class Alphabet {
 public:
  Alphabet(const Window& window, const equivalence::Footprint& footprint);

  /// Those that a letter may write.
  [[nodiscard]] Registers writable() const { return writable_; }
  /// Whether the window's flags are read, by itself or afterwards.
  [[nodiscard]] bool needs_flags() const { return needs_flags_; }

  // Each has the letters of two or of four bytes.
  /// By the general register that they write.
  const std::map<Registers, std::vector<Letter>>& computations(int bytes) {
    return of(bytes).computations;
  }
  /// Those of the kind and width of the window's access at this place.
  const std::vector<Letter>& accesses(int bytes, int place) {
    return of(bytes).accesses[kinds_[place]];
  }
  const std::vector<Letter>& branches(int bytes) { return of(bytes).branches; }

 private:
  struct Letters {
    std::map<Registers, std::vector<Letter>> computations;
    std::map<int, std::vector<Letter>> accesses;
    std::vector<Letter> branches;
  };

  Letters& of(int bytes);
  [[nodiscard]] bool is_of_use(const Form& form) const;
  void add_all(Instance one, size_t field, int bytes, Letters& letters);
  void add(const Instance& one, int bytes, Letters& letters);

  const Window& window_;
  std::vector<int64_t> registers_;
  std::vector<int64_t> numbers_;
  std::vector<int64_t> counts_;
  /// Counts for a shift that is a part of another operation, of which there are very many.
  std::vector<int64_t> few_counts_;
  std::vector<int> kinds_;
  Registers writable_;
  bool needs_flags_ = false;
  bool branches_;
  int made_ = 0;
  std::map<int, Letters> letters_;
};

}  // namespace optswarm::rules
