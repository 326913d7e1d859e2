// What `optswarm validate` replays, and what it finds.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "client/csv.h"
#include "worker/host/slot.h"

namespace optswarm {

/// What became of one row.
struct Finding {
  std::string name;
  std::string claimed{};
  std::string measured{};
  /// Empty if it is confirmed.
  std::string problem{};
  pb::Comparison comparison{};
  /// For an improved link: whether it has passed the audit against the stock link.
  std::optional<bool> audited{};
  /// Likewise: what was proved of its machine code, and what running that showed.
  pb::Proof proof{};
  pb::Comparison machine_comparison{};
};

/// Replays the winners of a folder of results. `compiler` is BackendInfo's.
std::vector<Finding> validate_folder(const fs::path& folder, Slot& slot,
                                     const std::string& compiler);

/// Replays the rows of one of CompilerGym's result files. `measure` is "instructions" or "size".
std::vector<Finding> validate_episodes(const fs::path& file, Slot& slot,
                                       const std::string& datasets, const std::string& measure);

/// Throws a usage Error if it lacks a column, or has no rows.
std::vector<CsvRow> read_table(const fs::path& file, const std::vector<std::string>& columns);

/// An Error that `check` throws is that row's problem.
std::vector<Finding> check_rows(const std::vector<CsvRow>& rows, const std::string& name_column,
                                const std::function<void(const CsvRow&, Finding&)>& check);

}  // namespace optswarm
