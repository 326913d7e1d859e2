#include "client/csv.h"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

struct Record {
  size_t line;
  std::vector<std::string> cells;
};

bool looks_like_formula(std::string_view cell) {
  return !cell.empty() && std::string_view("=+-@\t\r").find(cell[0]) != std::string_view::npos;
}

std::optional<double> number_in(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() && std::isfinite(value) ? std::optional(value)
                                                                           : std::nullopt;
}

std::vector<Record> records_of(std::string_view text, char separator) {
  using Records = std::vector<Record>;
  const auto add_cell = [](void* cell, size_t size, void* records) {
    static_cast<Records*>(records)->back().cells.emplace_back(
        std::string_view(static_cast<char*>(cell), size));
  };
  const auto end_row = [](int /*ending*/, void* records) {
    static_cast<Records*>(records)->emplace_back();
  };
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_set_delim(&parser, separator);
  csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });
  Records records(1);
  // Line by line, to know where each record starts.
  for (size_t line = 1, open = 0; !text.empty(); ++line) {
    const std::string_view part = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    if (open != records.size() && part != "\n") records[(open = records.size()) - 1].line = line;
    csv_parse(&parser, part.data(), part.size(), add_cell, end_row, &records);
    text.remove_prefix(part.size());
  }
  csv_fini(&parser, add_cell, end_row, &records);
  csv_free(&parser);
  return records;
}

std::string plain_cell(const std::string& raw) {
  const std::string spaced = replace_all(raw, "\xC2\xA0", " ");
  const std::string_view cell = trim(spaced);
  return std::string(cell.starts_with('\'') && looks_like_formula(cell.substr(1)) ? cell.substr(1)
                                                                                  : cell);
}

/// A full row is data, even if its first cell begins as a comment does.
bool is_blank_or_comment(const std::vector<std::string>& cells, size_t columns) {
  const size_t filled = cells.size() - std::ranges::count(cells, "");
  return filled == 0 || (cells[0].starts_with('#') && filled < std::max<size_t>(columns, 2));
}

}  // namespace

std::string csv_line(const std::vector<std::string>& cells) {
  std::vector<std::string> written;
  for (std::string cell : cells) {
    if (looks_like_formula(cell) && !number_in(cell)) cell.insert(0, "'");
    std::string quoted(2 * cell.size() + 2, '"');
    quoted.resize(csv_write(quoted.data(), quoted.size(), cell.data(), cell.size()));
    written.push_back(cell.find_first_of(",;\"\r\n\t") == std::string::npos ? cell : quoted);
  }
  return fmt::format("{}\n", fmt::join(written, ","));
}

std::vector<CsvRow> read_csv(std::string_view bytes, const std::vector<std::string>& columns) {
  const std::string text = replace_all(replace_all(plain_text(bytes), "\r\n", "\n"), "\r", "\n");
  for (const char separator : {',', ';', '\t', '|'}) {
    std::vector<std::string> header;
    std::vector<CsvRow> rows;
    for (Record& record : records_of(text, separator)) {
      std::vector<std::string> names;
      names.reserve(record.cells.size());
      for (std::string& cell : record.cells) names.push_back(lower_case(cell = plain_cell(cell)));
      if (std::ranges::all_of(columns, [&](const std::string& column) {
            return std::ranges::count(names, column) != 0;
          })) {
        header = names;
      } else if (!header.empty() && !is_blank_or_comment(names, columns.size())) {
        CsvRow& row = rows.emplace_back(CsvRow{.line = record.line, .cells = {}});
        record.cells.resize(std::max(header.size(), record.cells.size()));
        for (size_t i = 0; i < header.size(); ++i) row.cells.emplace(header[i], record.cells[i]);
      }
    }
    if (!header.empty()) return rows;
  }
  refuse("it has no header with the columns {}", fmt::join(columns, ", "));
}

double csv_number(const CsvRow& row, const std::string& column) {
  const std::string& cell = row.cells.at(column);
  const auto value = number_in(replace_all(cell.substr(cell.starts_with('+') ? 1 : 0), ",", "."));
  if (!value) refuse("line {}: its {} is \"{}\", not a number", row.line, column, cell);
  return *value;
}

}  // namespace optswarm
