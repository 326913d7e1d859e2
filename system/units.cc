#include "system/units.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>

#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

/// The sum of the "number unit" pairs that make up `text`.
std::optional<double> sum_of(std::string_view text, const std::map<std::string, double>& units) {
  double sum = 0;
  for (text = trim(text); !text.empty();) {
    double number = 0;
    const auto [end, error] =
        std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    if (error != std::errc{} || number < 0) return std::nullopt;
    text = {end, text.end()};
    const size_t length = std::min(text.find_first_of("0123456789."), text.size());
    const auto unit = units.find(lower_case(trim(text.substr(0, length))));
    if (unit == units.end() || (unit->first.empty() && length < text.size())) return std::nullopt;
    sum += number * unit->second;
    text.remove_prefix(length);
  }
  return sum;
}

}  // namespace

Millis parse_duration(std::string_view text) {
  constexpr double kDay = 864e5;
  const auto ms = sum_of(
      text, {{"ms", 1}, {"", 1e3}, {"s", 1e3}, {"m", 6e4}, {"min", 6e4}, {"h", 36e5}, {"d", kDay}});
  if (!ms || !(*ms >= 1 && *ms <= 3650 * kDay)) {
    refuse("\"{}\" is not a duration from 1ms to 3650d, such as 500ms, 60s, 5m or 2h", text);
  }
  return Millis(static_cast<int64_t>(*ms));
}

uint64_t parse_bytes(std::string_view text) {
  std::map<std::string, double> units{{"", 1}, {"b", 1}};
  double scale = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    scale *= 1024;
    for (const char* suffix : {"", "b", "i", "ib"}) units[prefix + suffix] = scale;
  }
  const auto bytes = sum_of(text, units);
  if (!bytes || !(*bytes >= 1 && *bytes <= 1024 * scale)) {
    refuse("\"{}\" is not a size, such as 512M or 4G", text);
  }
  return static_cast<uint64_t>(*bytes);
}

}  // namespace optswarm
