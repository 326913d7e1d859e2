// Decides which units of a GCC link are searched. Each of the others stays GCC's, with its reason.
#pragma once

#include "compiler/gcc/trial_link.h"

namespace optswarm::gcc {

struct Wishes {
  /// The level that a unit was compiled at does not keep it.
  bool any_level = false;
  bool for_size = true;
  /// Where these very inputs have been decided on before: the units that stayed then.
  std::optional<std::set<std::string>> decided{};
};

/// The program, in which LLVM's own result passes the audit against GCC's file. Its module is empty
/// if all units stay.
pb::Program select_units(const StockLink& stock, std::vector<Unit>& units, const Wishes& wishes);

}  // namespace optswarm::gcc
