// Inputs, values and events in words, with symbols in the place of addresses.
#pragma once

#include <string>

#include "check/emulator/run.h"

namespace optswarm::emulator {

class Wording {
 public:
  Wording(const Pairing& pairing, const Spaces& spaces) : pairing_(pairing), spaces_(spaces) {}

  [[nodiscard]] std::string value(int side, const Value& value) const;
  /// The word of memory with this key.
  [[nodiscard]] std::string place(uint64_t key) const;
  [[nodiscard]] std::string register_name(int number) const;
  [[nodiscard]] std::string event(int side, const Run& run, const Event& event) const;
  static std::string ending(const Run& run);
  /// Its first words that are not zero.
  [[nodiscard]] std::string input(const Input& input) const;

 private:
  [[nodiscard]] std::string number(uint64_t bits) const;
  [[nodiscard]] std::string slot(uint64_t key) const;

  const Pairing& pairing_;
  const Spaces& spaces_;
};

/// The string at this address of a constant, if there is one of printable characters.
std::string_view text_at(const Object& object, uint64_t address);

/// Such as "it has the instruction df00 at main+12, which the emulator lacks".
std::string describe_lack(const Site& site, Isa isa);

}  // namespace optswarm::emulator
