// A file's instructions, decoded when they are first needed, and what they say of its functions.
#pragma once

#include <array>
#include <deque>
#include <memory>
#include <unordered_map>

#include "check/emulator/abi.h"
#include "check/emulator/image.h"

namespace optswarm::emulator {

/// An instruction in its place.
struct Site : Instruction {
  const Object* owner = nullptr;
  /// The other file has other bytes here.
  bool changed = false;
  /// It was part of a run that was compared.
  bool covered = false;
  /// Where the last run went from here: on to the next instruction, and elsewhere.
  std::array<Site*, 2> successors{};
  /// The last run that came here, and how often that went each of those ways.
  uint32_t run = 0;
  std::array<uint32_t, 2> counts{};
};

/// What the instructions of one function show.
struct Body {
  /// Its own, without padding; then those of the shared code that it jumps to.
  std::vector<Site*> sites;
  size_t own = 0;
  /// The first instruction of each of its own blocks.
  std::vector<Site*> blocks;
  /// The functions that it calls or jumps to by name.
  std::vector<const Object*> callees;
  const Site* lacking = nullptr;
  bool returns = false;
};

class Code {
 public:
  explicit Code(const Image& image);

  [[nodiscard]] const Image& image() const { return image_; }
  /// Null if no code can be there.
  Site* at(uint64_t address, uint8_t it_state);
  const Body& body(const Object& function);

  /// The registers that it may read on entry.
  Registers parameters(const Object& function);

  /// The registers that hold a result. A compiler computes nothing that is never used, so a value
  /// that can only go to the caller is one. `sure` leaves out what a load from a device explains.
  struct Results {
    Registers sure = 0;
    Registers likely = 0;
  };
  Results results(const Object& function);

  /// The function whose result it hands on at every return, if there is one.
  const Object* delegate(const Object& function);

 private:
  std::vector<Site*> sweep(const Object& function);
  /// The function that a call or jump goes to, if it names one.
  [[nodiscard]] const Object* callee_of(const Site& site) const;
  std::vector<Registers> live_before(const Body& body, Registers at_return, bool guess_calls);
  void find_used_results();

  const Image& image_;
  const Abi& abi_;
  std::deque<Site> sites_;
  std::unordered_map<uint64_t, Site*> by_address_;
  std::vector<std::unique_ptr<Body>> bodies_;
  std::unordered_map<const Object*, Registers> parameters_;
  std::optional<std::unordered_map<const Object*, Registers>> used_results_;
  int depth_ = 0;
};

}  // namespace optswarm::emulator
