#include "proto/short_names.h"

#include <algorithm>
#include <set>
#include <vector>

#include "proto/digest.h"

namespace optswarm {
namespace {

constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyz";
constexpr size_t kMostInitials = 3;

/// Of a single word, its first two letters.
std::string initials(std::string_view text) {
  for (const std::string_view common : {"optswarm-", "set-"}) {
    if (text.starts_with(common)) text.remove_prefix(common.size());
  }
  // The name of an adaptor says less than that of the first pass in it.
  text = text.substr(0, text.find_first_of("<)="));
  text.remove_prefix(text.rfind('(') + 1);
  const auto is_letter = [&](size_t at) {
    return at < text.size() && text[at] >= 'a' && text[at] <= 'z';
  };
  std::string letters;
  for (size_t at = 0; at < text.size() && letters.size() < kMostInitials; ++at) {
    if (is_letter(at) && (at == 0 || text[at - 1] == '-')) letters += text[at];
  }
  if (letters.size() == 1 && is_letter(0) && is_letter(1)) letters += text[1];
  return letters.empty() ? "x" : letters;
}

}  // namespace

ShortNames short_names(const std::map<std::string, int>& uses, std::string_view stem) {
  std::vector<std::pair<int, const std::string*>> ranked;
  ranked.reserve(uses.size());
  for (const auto& [text, count] : uses) ranked.emplace_back(-count, &text);
  std::ranges::stable_sort(ranked, {}, [](const auto& one) { return one.first; });
  ShortNames names;
  std::set<std::string> taken;
  for (const auto& [unused, text] : ranked) {
    std::string name = stem.empty() ? initials(*text) : std::string(stem);
    const auto lengthen = [&] { name += kDigits[hash_of(*text, name.size()) % kDigits.size()]; };
    // Variants of one pass would otherwise compete for its initials.
    if (!stem.empty() || text->find('<') != std::string::npos) lengthen();
    if (!stem.empty()) lengthen();
    while (!taken.insert(name).second) lengthen();
    names[*text] = name;
  }
  return names;
}

}  // namespace optswarm
