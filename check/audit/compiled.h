// An object that was compiled from bitcode, by the stock link or by a recipe.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace optswarm::audit {

/// The name that a compiler gives all sections of this one's kind, such as ".rodata" for
/// ".rodata.table". Empty for a section that the source has named.
std::string_view family_of(std::string_view section);

/// Whether it is for unwinders, or a note. Those follow from the code.
bool describes_code(std::string_view section);

/// Whether it lists constructors or destructors.
bool lists_initialisers(std::string_view section);

/// A symbol's name without the numbers that passes and ThinLTO append.
std::string stem_of(std::string_view symbol);

struct CompiledSection {
  struct Symbol {
    std::string name;
    uint64_t offset = 0;
    bool is_function = false;
  };
  struct Reference {
    uint64_t offset = 0;
    /// Empty if it names only a section.
    std::string symbol;
    /// Its place among the object's sections; -1 if it is defined elsewhere.
    int section = -1;
    /// In that section, where the relocation itself says so.
    uint64_t target = 0;
  };

  /// The symbol that an offset belongs to; null if there is none.
  [[nodiscard]] const Symbol* symbol_at(uint64_t offset) const;

  std::string name;
  /// As its header has them.
  uint32_t type = 0;
  uint64_t flags = 0;
  bool is_loaded = false;
  bool is_code = false;
  /// Its entries may be merged with equal ones.
  bool is_merged = false;
  /// By their offsets. Data without a symbol has the name that its section ends in.
  std::vector<Symbol> symbols{};
  std::vector<Reference> references{};
  /// Each string or entry of read-only data, if it holds no addresses.
  std::vector<std::string_view> constants{};
  /// The data between instructions, where the architecture marks that, with its offset.
  std::vector<std::pair<uint64_t, std::string_view>> islands{};
};

struct CompiledObject {
  /// Throws Error if it is no object. `bytes` must outlive it, and may be empty.
  static CompiledObject of(std::string_view bytes);

  std::vector<CompiledSection> sections;
  /// Only for WebAssembly, whose sections say nothing.
  std::set<std::string> undefined;
  std::vector<std::string> constructors;
};

}  // namespace optswarm::audit
