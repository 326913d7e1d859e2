// ELF objects without code, which only put a question or a demand to the linker.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace optswarm {

struct BlankSection {
  std::string name;
  uint32_t type = 0;
  uint64_t flags = 0;
  /// Of its own, or the linker could fold it into another.
  uint64_t content = 0;
  /// A local symbol in it, if any.
  std::string symbol{};
};

/// For the machine and ABI of the object `like`. The linker may not drop its sections, of
/// which there can be some tens of thousands.
std::string object_with(const std::vector<BlankSection>& sections, std::string_view like);

/// It leaves undefined just what these objects do between them, and uses none of that.
std::string object_that_needs(const std::vector<std::string_view>& objects);

/// The object, where the linker passes over each section whose name begins with one of `starts`.
std::string without_sections(std::string object, const std::vector<std::string>& starts);

}  // namespace optswarm
