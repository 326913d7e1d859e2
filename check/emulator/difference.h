// Whether two runs on one input differ in what a caller or a device can see.
#pragma once

#include "check/emulator/cpu.h"

namespace optswarm::emulator {

struct Finding {
  enum class Kind : uint8_t {
    /// All that they did was compared.
    kSame,
    /// They have yet to end, and their events so far agree.
    kSameSoFar,
    kUnsure,
    kDifferent,
  };
  Kind kind = Kind::kUnsure;
  /// For kUnsure: why.
  const char* reason = "";
  /// For kDifferent: what each does, such as "returns 1".
  std::array<std::string, 2> deeds{};
};

/// Both have just run `subject` on the World's input.
Finding compare_runs(const Pairing& pairing, World& world, const Subject& subject,
                     const std::array<Cpu*, 2>& cpus);

}  // namespace optswarm::emulator
