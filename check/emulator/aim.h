// How far each instruction of a function is from one that the other file has differently.
#pragma once

#include "check/emulator/pairing.h"

namespace optswarm::emulator {

/// Whether the first file's function has a changed instruction, in itself or in shared code.
bool has_change(Pairing& pairing, const Object& function);

class Aim {
 public:
  static constexpr int kFar = 1 << 20;

  /// For a function of the first file.
  Aim(Pairing& pairing, const Object& function);

  [[nodiscard]] bool exists() const { return !distances_.empty(); }
  /// In branches that have to go the right way; kFar if there is no way.
  [[nodiscard]] int from(uint64_t address) const;

 private:
  std::unordered_map<uint64_t, int> distances_;
};

}  // namespace optswarm::emulator
