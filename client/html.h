#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "system/text.h"

namespace optswarm {

inline std::string escaped(std::string_view text) {
  return replace_all(
      replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;"), "\"",
      "&quot;");
}

/// Of a table. `cell` is "th" or "td".
inline std::string row(const char* cell, const std::vector<std::string>& cells) {
  std::string html = "<tr>";
  for (const std::string& text : cells) html += fmt::format("<{0}>{1}</{0}>", cell, escaped(text));
  return html + "</tr>\n";
}

}  // namespace optswarm
