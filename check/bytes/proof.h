// Proves that a linked file's bytes are the machine IR that was printed.
//
// The linker copies the object in parts. Each part gets an address, and is compared with the bytes
// there: a byte is either the object's, or belongs to a relocation, and then the instruction or
// word that holds it is decoded and must lead to the address of the relocation's target, directly
// or through veneers and the loader's tables. Since a part has one address, and every reference to
// it must lead there, it does not matter how the address was found.
//
//   machine IR      object                       linked file
//   BL @g           bl 0      R_ARM_THM_CALL g   bl veneer -> movw r12; movt r12; bx r12 -> g
//   B %bb.3         b.n +6                       b.n +6    -> the first instruction of bb.3
//
// Then the listing ties the object to the machine IR: each operand that names a place has a
// relocation with that target, or leads there by itself.
//
// This trusts the labels' offsets, the bits of an instruction that name no place, the contents
// that the object gives variables, constants outside the code and unwind entries, the linked file's
// section headers and symbols, and the loader.
#pragma once

#include <string_view>

#include "check/bytes/listing.h"

namespace optswarm::bytes {

struct Verdict {
  /// In the linked file. Zero if it was dropped, or folded into another function.
  uint64_t bytes = 0;
  /// Empty if it is proved.
  std::string doubt{};
  /// Its section in the object, unless it was dropped.
  std::string_view code{};
};

/// One for each of the listing's functions. In `map`, the object's name begins with "<compiled ".
/// What cannot be read or followed is a doubt, and never an Error.
std::vector<Verdict> prove(const Listing& listing, std::string_view object, std::string_view linked,
                           std::string_view map);

}  // namespace optswarm::bytes
