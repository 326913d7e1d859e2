#include "client/stack_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "system/text.h"

namespace optswarm {
namespace {

constexpr size_t kLongestName = 60;

std::string left_out(const pb::EntryStack& entry) {
  std::vector<std::string> parts;
  if (!entry.recursive().empty()) parts.emplace_back("recursion");
  if (!entry.indirect().empty()) parts.emplace_back("indirect calls");
  if (!entry.dynamic().empty()) parts.emplace_back("dynamic frames");
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::vector<std::vector<std::string>> stack_rows(const std::vector<pb::EntryStack>& entries,
                                                 const Demangle& demangle) {
  const bool compares = std::ranges::any_of(entries, &pb::EntryStack::has_baseline_bytes);
  std::vector<std::vector<std::string>> rows{{"from", "kind", "not counted"}};
  if (compares) rows[0].emplace_back("before");
  rows[0].emplace_back(compares ? "after" : "bytes");
  for (const pb::EntryStack& entry : entries) {
    const std::string name = demangle ? demangle(entry.function()) : entry.function();
    rows.push_back({valid_utf8(name.substr(0, kLongestName)), entry.kind(), left_out(entry)});
    if (compares)
      rows.back().push_back(entry.has_baseline_bytes() ? std::to_string(entry.baseline_bytes())
                                                       : "-");
    rows.back().push_back(std::to_string(entry.bytes()));
  }
  return rows;
}

std::string stack_sentence(const std::vector<pb::EntryStack>& entries) {
  std::vector<std::string> parts;
  for (const char* kind : {"entry", "handler"}) {
    auto entry = std::ranges::find(entries, kind, &pb::EntryStack::kind);
    // A hosted program's entry reaches main through a pointer, and so tells nothing.
    const auto main = std::ranges::find(entries, "main", &pb::EntryStack::function);
    if (kind == std::string_view("entry") && main != entries.end()) entry = main;
    if (entry == entries.end()) continue;
    std::string part = fmt::format("{} bytes from {}", entry->bytes(), entry->function());
    if (entry->has_baseline_bytes()) part += fmt::format(" ({} before)", entry->baseline_bytes());
    if (const std::string more = left_out(*entry); !more.empty()) part += ", without " + more;
    parts.push_back(part);
  }
  return parts.empty() ? "" : fmt::format("Stack: {}.", fmt::join(parts, "; "));
}

nlohmann::ordered_json stack_json(const std::vector<pb::EntryStack>& entries) {
  using Json = nlohmann::ordered_json;
  const auto list = [](const auto& names) {
    return std::vector<std::string>(names.begin(), names.end());
  };
  Json json = Json::array();
  for (const pb::EntryStack& entry : entries) {
    json.push_back(
        {{"function", entry.function()},
         {"kind", entry.kind()},
         {"baseline", entry.has_baseline_bytes() ? Json(entry.baseline_bytes()) : Json()},
         {"bytes", entry.bytes()},
         {"path", list(entry.path())},
         {"recursive", list(entry.recursive())},
         {"indirect", list(entry.indirect())},
         {"dynamic", list(entry.dynamic())}});
  }
  return json;
}

}  // namespace optswarm
