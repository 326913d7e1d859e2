#include "cli/findings.h"

#include "system/error.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {

std::vector<CsvRow> read_table(const fs::path& file, const std::vector<std::string>& columns) {
  const std::string text = read_file(file, kMaxProgramBytes);
  auto rows = with_context(file.string(), [&] { return read_csv(text, columns); });
  if (rows.empty()) refuse("{}: it has no rows", file.string());
  return rows;
}

std::vector<Finding> check_rows(const std::vector<CsvRow>& rows, const std::string& name_column,
                                const std::function<void(const CsvRow&, Finding&)>& check) {
  std::vector<Finding> findings;
  for (const CsvRow& row : rows) {
    Finding& finding =
        findings.emplace_back(Finding{.name = valid_utf8(row.cells.at(name_column))});
    try {
      check(row, finding);
    } catch (const Error& error) {
      finding.problem = error.what();
      log::error("{}: {}", finding.name, finding.problem);
    }
  }
  return findings;
}

}  // namespace optswarm
