// The units that do not stay, as a program; and what the stock LLVM makes of that in GCC's link.
#pragma once

#include "check/audit/audit.h"
#include "compiler/gcc/surroundings.h"

namespace llvm {
class Module;
}

namespace optswarm::gcc {

/// GCC's own link, which all trials start from.
struct StockLink {
  /// Without objects. Its map names each unit as the linker does.
  pb::Program program;
  Surroundings around;
  /// Gets each unit.
  std::function<void(llvm::Module&)> fence;
  /// Fences.handlers
  bool spares_handlers = false;
};

struct TrialLink {
  /// The score of Program.compiler_build is that of the trial's file.
  pb::Program program;
  /// The linker's or the code generator's words, if there is no file.
  std::string failure{};
  /// From GCC's file.
  std::vector<audit::Difference> differences{};
  /// The symbols of the libraries' members that only this file has, with their member's bytes.
  std::map<std::string, uint64_t> new_helpers{};
};

/// A program whose link has the units that do not stay, and which has no module yet.
pb::Program program_of(const StockLink& stock, const std::vector<Unit>& units);

TrialLink link_for_trial(const StockLink& stock, const std::vector<Unit>& units);

/// Two files with symbols: GCC's, and one in which each unit that does not stay is what clang
/// makes of it alone. Throws Error with the linker's words.
std::pair<std::string, std::string> link_unit_by_unit(const StockLink& stock,
                                                      const std::vector<Unit>& units);

}  // namespace optswarm::gcc
