// What a linked file says of itself, without its map.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace optswarm::audit {

/// By a phrase such as "the export api".
using Statements = std::map<std::string, std::string>;

struct OutputSection {
  uint64_t address = 0;
  /// Where it is stored, which for initialised data is not where it runs.
  uint64_t load_address = 0;
  uint64_t size = 0;
  bool is_code = false;
  /// In the file; empty if it is not stored.
  std::string_view bytes{};
};

struct Facts {
  /// Throws Error if `file` is damaged. It must outlive the facts.
  static Facts of(std::string_view file);

  /// Exports and their versions, needed libraries, program headers and the like. Another link of
  /// the same program has just these.
  Statements fixed;
  /// Another link may do without some, but has no others: loaded segments, WebAssembly's imports.
  Statements at_most;
  /// Another link may have more or fewer, but agrees on those that both have: imports and their
  /// versions, the binding of symbols, the flags of sections.
  Statements where_shared;

  /// Those that are loaded.
  std::map<std::string, OutputSection> sections;
  uint64_t entry = 0;
  /// The sum of the loaded segments' alignments.
  uint64_t padding = 0;
  bool is_wasm = false;
  /// It is only the bytes of an image, and says nothing.
  bool is_raw = false;
  /// An operating system loads it, so it does not begin at some section's first byte.
  bool is_hosted = false;
};

}  // namespace optswarm::audit
