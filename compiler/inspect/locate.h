// From a fault's PC and return address to the function and line that the code was running for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/inspect/code_file.h"

namespace optswarm::inspect {

struct SourceLine {
  /// Demangled.
  std::string function;
  /// Empty, and 0, where there is no debug information.
  std::string file{};
  uint32_t line = 0;

  bool operator==(const SourceLine&) const = default;
};

/// A line, and then the calls by which it was inlined, outwards.
using SourcePlace = std::vector<SourceLine>;

struct Location {
  /// The symbol that has the PC.
  std::string symbol;
  bool is_shared = false;
  /// What it was running for. Shared code has several if the return address does not tell.
  std::vector<SourcePlace> places{};
  /// The call before the return address, unless that only led into shared code.
  SourcePlace caller{};
  /// Where the return address is at this PC, such as "lr" or "[sp+12]"; empty if it is lost.
  std::string return_address{};
};

class Locator {
 public:
  /// `file` must outlive it.
  explicit Locator(const CodeFile& file);
  ~Locator();

  /// Throws a usage Error if no instruction of the file begins at `pc`.
  Location locate(uint64_t pc, std::optional<uint64_t> return_address);

 private:
  class Sites;
  std::unique_ptr<Sites> sites_;
};

}  // namespace optswarm::inspect
