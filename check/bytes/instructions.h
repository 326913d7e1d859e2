// Whether a function's instructions lead where the machine IR meant.
#pragma once

#include "check/bytes/listing.h"
#include "check/bytes/placement.h"

namespace optswarm::bytes {

/// A function of the listing, in the linked file.
struct LinkedFunction {
  const Function& function;
  /// The one that was printed next, if it is in the same section.
  const Function* next;
  const Part& part;
  const Placement& placement;
  /// The object's index for each of Listing::sections.
  std::span<const uint32_t> sections;

  [[nodiscard]] uint64_t address_of(uint64_t offset) const { return part.copy.address_of(offset); }
  /// What has become of a range of its section.
  [[nodiscard]] std::string_view bytes(uint64_t begin, uint64_t end) const {
    return part_of(part.copy.bytes, address_of(begin) - part.copy.address,
                   address_of(end) - address_of(begin));
  }
};

/// An operand must have a relocation that names its target, or else lead there in the linked file.
/// Jump tables must lead to their blocks, and only no-ops may lie where control falls through.
std::optional<Fault> check_instructions(const LinkedFunction& linked);

}  // namespace optswarm::bytes
