// Looks for an input on which the two versions of a function differ.
//
// An input that takes a branch a new way is kept. Its comparisons then say how to change it so that
// the other branches go their other ways. A word that is used as an address becomes a pointer.
#pragma once

#include <bitset>
#include <deque>

#include "check/emulator/aim.h"
#include "check/emulator/difference.h"

namespace optswarm::emulator {

/// What all functions are run on, one after the other.
struct Bench {
  explicit Bench(Pairing& files)
      : pairing(files),
        world(files.free_space(), word_bits(files.isa())),
        first(files, 0, world),
        second(files, 1, world) {}

  Pairing& pairing;
  World world;
  Cpu first;
  Cpu second;
};

/// It reads no clock, and repeats exactly.
class Explorer {
 public:
  struct Difference {
    std::string input;
    std::array<std::string, 2> deeds;
  };

  Explorer(Bench& bench, Subject subject);

  /// Tries inputs for about so many more instructions, or until it has found a difference.
  void explore(uint64_t steps);

  [[nodiscard]] const Subject& subject() const { return subject_; }
  [[nodiscard]] const std::optional<Difference>& difference() const { return difference_; }
  /// One that shows only with an argument that its type may rule out: see habits.h.
  [[nodiscard]] const std::string& doubtful_input() const { return doubtful_input_; }
  /// An instruction that the emulator lacks, to which a run came.
  [[nodiscard]] const Site* lacking() const { return lacking_; }
  /// How many runs were compared, and why the last of the others was not.
  [[nodiscard]] uint32_t runs() const { return runs_; }
  [[nodiscard]] const char* obstacle() const { return obstacle_; }
  [[nodiscard]] uint64_t steps() const { return steps_; }
  /// Those since an input last did something new.
  [[nodiscard]] uint64_t idle_steps() const { return steps_ - last_news_; }

 private:
  /// The ways to follow a Hint: make the two equal, or one off, or change the bits that were
  /// tested.
  enum Way : uint8_t { kEqual, kAbove, kBelow, kFlip, kWays };

  /// Most runs that end at all take fewer, with their callees skipped.
  static constexpr uint32_t kUsualSteps = 2'000;

  struct Entry {
    Input input;
    std::vector<Hint> hints;
    /// How near it came to a changed instruction, doubled; 1 more if it could not be compared.
    int distance = 0;
  };
  struct Plan {
    uint32_t entry;
    uint16_t hint;
    uint8_t way;
  };

  /// A place in `features_`. A count of 0 stands for any run that went that way.
  static size_t feature(const Site& site, bool taken, uint32_t count, bool compared);
  uint64_t chance() { return mix(++draws_, seed_); }
  bool one_in(uint64_t count) { return chance() % count == 0; }
  // steering.cc has these.
  Input fresh_input();
  Input next_input();
  const Entry& pick_entry();
  const Hint& pick_hint(const Entry& entry);
  [[nodiscard]] bool is_open(const Hint& hint) const;
  [[nodiscard]] int distance_of_other_way(const Hint& hint) const;
  void follow(const Hint& hint, int way, Input& input);
  void scramble(Input& input);
  void forget_data(const Entry& entry, Input& input);
  bool repair(const Run::Repair& repair, Input& input);
  bool shorten(const Run& run, Input& input);

  const Run& run_first(Input& input);
  Finding run_second();
  void try_input(Input input);
  [[nodiscard]] bool counts(const Site& site) const;
  bool note_features(const Run& run, bool compared);
  void keep(const Input& input, bool compared, bool with_second);
  bool differs(Input& input);
  bool tame(Input& input);
  void report(Input input);

  Bench& bench_;
  Subject subject_;
  Aim aim_;
  uint64_t seed_ = 0;
  uint64_t draws_ = 0;
  std::vector<Entry> entries_;
  /// The entries with the least distance.
  std::vector<uint32_t> nearest_;
  std::deque<Plan> plans_;
  std::bitset<1 << 16> features_;
  /// Those of runs that were given more than the usual.
  uint64_t long_steps_ = 0;
  uint64_t steps_ = 0;
  uint64_t last_news_ = 0;
  uint32_t runs_ = 0;
  const char* obstacle_ = "it had no turn";
  const Site* lacking_ = nullptr;
  std::optional<Difference> difference_;
  std::string doubtful_input_;
};

}  // namespace optswarm::emulator
