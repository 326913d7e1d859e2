#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace optswarm {

/// One line. A cell that a spreadsheet would take for a formula gets an apostrophe before it.
std::string csv_line(const std::vector<std::string>& cells);

struct CsvRow {
  /// Where it starts, counted from 1.
  size_t line = 0;
  /// By the header's names, in lower case.
  std::map<std::string, std::string> cells;
};

/// The rows below the first that has every one of `columns`. It takes files as spreadsheets save
/// them: commas, semicolons or tabs, titles, blank rows, any line ends. Throws a usage Error.
std::vector<CsvRow> read_csv(std::string_view bytes, const std::vector<std::string>& columns);

/// A cell as a number, with a point or a comma for decimals. Throws a usage Error.
double csv_number(const CsvRow& row, const std::string& column);

}  // namespace optswarm
