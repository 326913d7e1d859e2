#include "rules/harvest.h"

#include <algorithm>

namespace optswarm::rules {
namespace {

/// A guess: of the places with the same shape, this share has the same rule.
constexpr double kKinship = 0.25;

}  // namespace

void Harvest::add(const Window& window) {
  if (bytes_of(window.code) <= 2) return;
  const Window canonical = window.canonical();
  ++entries_.try_emplace(canonical.text(), Entry{canonical}).first->second.times;
}

std::vector<const Window*> Harvest::ranked() const {
  std::map<std::string_view, std::vector<const Entry*>> shapes;
  for (const auto& [text, entry] : entries_)
    shapes[std::string_view(text).substr(0, text.find('|'))].push_back(&entry);
  std::vector<std::pair<double, const Window*>> all;
  for (auto& [shape, kin] : shapes) {
    std::ranges::stable_sort(kin, std::greater{}, &Entry::times);
    double others = 0;
    for (const Entry* entry : kin) others += entry->times;
    // Each that has been tried makes a find in the next less likely, and a long window takes longer
    // to search.
    double tried = 0;
    for (const Entry* entry : kin) {
      others -= entry->times;
      ++tried;
      const double places = (entry->times + kKinship * others / tried) / (1 + tried / 4);
      const auto length = static_cast<double>(entry->window.code.size());
      all.emplace_back(places * bytes_of(entry->window.code) / (length * length), &entry->window);
    }
  }
  std::ranges::stable_sort(all, std::greater{}, [](const auto& one) { return one.first; });
  std::vector<const Window*> windows(all.size());
  std::ranges::transform(all, windows.begin(), [](const auto& one) { return one.second; });
  return windows;
}

}  // namespace optswarm::rules
