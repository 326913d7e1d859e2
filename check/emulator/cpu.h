// Runs one version of a function.
#pragma once

#include "check/emulator/arithmetic.h"
#include "check/emulator/memory.h"

namespace optswarm::emulator {

/// A function that both files have, to be compared.
struct Subject {
  std::string name;
  std::array<const Object*, 2> versions{};
  /// Null if it is not known.
  const Signature* signature = nullptr;
  /// The registers in which it returns something, and how many bits of each.
  std::vector<std::pair<int, int>> results{};
  /// Those of Abi::more_arguments that it may read.
  Registers more_arguments = 0;
  bool uses_floats = false;
};

class Cpu {
 public:
  Cpu(Pairing& pairing, int side, World& world);
  Cpu(const Cpu&) = delete;
  Cpu& operator=(const Cpu&) = delete;
  ~Cpu() = default;

  /// On the World's input. The second version is given the first one's run. What it returns, the
  /// registers and the memory stay until the next call.
  const Run& run(const Subject& subject, uint32_t most_steps, const Run* leader);

  [[nodiscard]] const Run& last_run() const { return run_; }
  [[nodiscard]] const Value& get(int number) const { return file_[number]; }
  Memory& memory() { return memory_; }

 private:
  void begin(const Subject& subject);
  void finish();
  /// Returns whether it went elsewhere than on, or was skipped.
  bool execute(const Site& site);
  bool decide(const Site& site, const Value& condition);
  void act_on_system(const MicroOp& op);
  /// The instruction at `next_`, after whatever is done in the place of a call. Null at the end.
  Site* go_on(Site& from, bool jumped);

  // calls.cc has these.
  bool enter(const Object& function);
  bool run_library(Library library);
  void skip_call(uint64_t what, const Match* callee);
  void show_stack_variables(Event& event);
  void fill_stack_variables(const Event& event);
  void forget_stack_variables(const Event& event);
  void copy(const Value& to, const Value* from, const Value& byte, const Value& length,
            bool may_overlap);
  [[nodiscard]] int register_for(const Signature* signature, size_t argument) const;

  Pairing& pairing_;
  Code& code_;
  const Abi& abi_;
  int side_;
  int width_;
  World& world_;
  Run run_;
  Memory memory_;
  Arithmetic arithmetic_;
  const Subject* subject_ = nullptr;
  const Run* leader_ = nullptr;
  /// The registers, and then the temporaries.
  std::array<Value, 256> file_{};
  std::array<uint64_t, kRegisters> on_entry_{};
  Value next_;
  /// Written since the last branch, and not read since. Only a call can have a use for them.
  Registers unread_ = 0;
  /// The preserved registers that the running function has yet to save or write.
  Registers unsaved_ = 0;
  /// A bit for each of the lowest words of the frame that was written since the last call.
  uint32_t written_words_ = 0;
  uint32_t runs_ = 0;
};

}  // namespace optswarm::emulator
