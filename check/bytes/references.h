// Whether what the linker wrote for a relocation leads to the relocation's target.
#pragma once

#include "check/bytes/placement.h"

namespace optswarm::bytes {

/// A reference that holds if the part that it leads to is a true copy.
struct Dependence {
  uint64_t offset = 0;
  const Part* on = nullptr;
};

struct Findings {
  std::vector<Fault> faults;
  std::vector<Dependence> dependences;
};

class References {
 public:
  explicit References(const Placement& placement);

  /// The copy's own faults, and those of its references.
  [[nodiscard]] Findings check(const Copy& copy) const;

 private:
  /// What a symbol may stand for.
  struct Candidate;

  [[nodiscard]] std::vector<Candidate> candidates(uint32_t symbol, int64_t addend) const;
  [[nodiscard]] bool holds(const Reference& reference, const Candidate& target) const;
  [[nodiscard]] bool leads_to(const Reference& reference, const Candidate& target) const;
  [[nodiscard]] bool slot_holds(uint64_t address, Slot::Kind kind, const Candidate& target,
                                int64_t addend) const;
  [[nodiscard]] bool lacks_high_part(const Reference& low, const Copy& copy) const;

  const Placement& placement_;
  const Files& files_;
  /// By symbol, whether the linker has removed an instruction that held a part of its address.
  std::vector<bool> lost_high_part_;
};

}  // namespace optswarm::bytes
