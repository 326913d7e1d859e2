#include "client/sections.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

namespace optswarm {
namespace {

/// Such as .data and .data.rel.ro keep their own rows.
constexpr size_t kLargestUngrouped = 3;

FunctionGain sum_of(std::span<const FunctionGain> sections, std::string name) {
  FunctionGain sum{.name = std::move(name)};
  for (const FunctionGain& one : sections) {
    sum.baseline += one.baseline;
    sum.best += one.best;
  }
  return sum;
}

}  // namespace

std::vector<FunctionGain> grouped_sections(const std::vector<FunctionGain>& sections, size_t most) {
  std::map<std::string, std::vector<FunctionGain>> families;
  for (const FunctionGain& one : sections)
    families[one.name.substr(0, one.name.find('.', 1))].push_back(one);
  std::vector<FunctionGain> rows;
  for (const auto& [family, members] : families) {
    if (members.size() <= kLargestUngrouped) {
      rows.insert(rows.end(), members.begin(), members.end());
    } else {
      rows.push_back(sum_of(members, fmt::format("{}.* ({})", family, members.size())));
    }
  }
  const auto loss = [](const FunctionGain& one) { return one.best - one.baseline; };
  std::ranges::stable_sort(rows, {}, [&](const FunctionGain& one) { return -std::abs(loss(one)); });
  std::optional<FunctionGain> others;
  if (rows.size() > most) {
    others =
        sum_of(std::span(rows).subspan(most - 1), fmt::format("{} others", rows.size() - most + 1));
    rows.resize(most - 1);
  }
  std::ranges::stable_sort(rows, {}, loss);
  if (others) rows.push_back(*others);
  return rows;
}

}  // namespace optswarm
