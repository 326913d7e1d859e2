#include "client/csv.h"

#include <cmath>

#include "system/text.h"
#include "tests/fuzz/fuzz.h"

void optswarm::fuzz(std::string_view input) {
  const std::vector<std::string> columns{"benchmark", "reward", "commandline"};
  const auto rows = unless_refused([&] { return read_csv(input, columns); });
  if (!rows) return;
  size_t line = 0;
  for (const CsvRow& row : *rows) {
    expect(std::exchange(line, row.line) < row.line, "rows come in order");
    const auto reward = unless_refused([&] { return csv_number(row, "reward"); });
    expect(!reward || std::isfinite(*reward), "a number is finite");
    const std::string written = csv_line(columns) + csv_line({row.cells.at("benchmark"), "1",
                                                              row.cells.at("commandline") + "x"});
    const std::vector<CsvRow> again = read_csv(written, columns);
    expect(again.size() == 1 && again[0].cells.at("reward") == "1", "a cell stays one cell");
  }
}
