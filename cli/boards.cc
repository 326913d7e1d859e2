#include "cli/boards.h"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/summary.h"

namespace optswarm {
namespace {

constexpr const char* kBudgetEach = "--budget-each";

bool fits(const ProgramResult& link) {
  return link.overflow.empty() && (!link.headroom || link.headroom->bytes >= 0);
}

}  // namespace

void hold_each_to(uint64_t bytes, JobResult& result) {
  for (ProgramResult& program : result.programs) {
    const int64_t spare = static_cast<int64_t>(bytes) - program.status.best();
    if (!program.linked.empty() && (!program.headroom || spare < program.headroom->bytes))
      program.headroom = Headroom{.region = kBudgetEach, .bytes = spare};
  }
}

bool has_boards(const JobResult& result) {
  int links = 0;
  for (const ProgramResult& program : result.programs) {
    if (program.headroom && program.headroom->region == kBudgetEach) return true;
    links += program.linked.empty() ? 0 : 1;
  }
  return links > 1;
}

void print_boards(const JobResult& result) {
  std::vector<const ProgramResult*> links;
  for (const ProgramResult& program : result.programs) {
    if (!program.linked.empty()) links.push_back(&program);
  }
  std::ranges::stable_sort(links, {}, [](const ProgramResult* link) {
    return std::pair(fits(*link), link->headroom ? link->headroom->bytes : INT64_MAX);
  });
  std::vector<std::vector<std::string>> rows{{"board", "fits", "in", "bytes", "saved", "headroom"}};
  for (const ProgramResult* link : links) {
    const pb::ProgramStatus& status = link->status;
    rows.push_back({status.entry().name(), fits(*link) ? (link->headroom ? "yes" : "-") : "no",
                    link->headroom ? link->headroom->region : "-", std::to_string(status.best()),
                    std::to_string(status.baseline() - status.best()),
                    link->headroom ? std::to_string(link->headroom->bytes) : "-"});
  }
  std::cout << '\n';
  print_table(rows, 3);
}

void print_memory_use(const JobResult& result) {
  std::optional<uint64_t> snapshot;
  uint64_t exact = 0;
  uint64_t near = 0;
  uint64_t missed = 0;
  for (const ProgramResult& program : result.programs) {
    if (!program.status.has_memory()) continue;
    const pb::MemoryUse& use = program.status.memory();
    snapshot = std::max(snapshot.value_or(0), use.snapshot());
    exact += use.exact();
    near += use.near();
    missed += use.missed();
  }
  if (!snapshot || (*snapshot == 0 && exact + near == 0)) return;
  std::cout << "Memory: snapshot " << *snapshot;
  // They are counted once the first round is over.
  if (const uint64_t all = exact + near + missed; all != 0)
    std::cout << fmt::format("; of {} functions it had {}, and a near match for {}", all, exact,
                             near);
  std::cout << '\n';
}

void add_board(const ProgramResult& program, nlohmann::ordered_json& json) {
  if (program.headroom)
    json["headroom"] = {{"region", program.headroom->region}, {"bytes", program.headroom->bytes}};
  if (!program.status.has_memory()) return;
  const pb::MemoryUse& use = program.status.memory();
  json["memory"] = {{"snapshot", use.snapshot()},
                    {"started_from", nullptr},
                    {"exact", use.exact()},
                    {"near", use.near()},
                    {"missed", use.missed()}};
  if (!use.program().empty()) json["memory"]["started_from"] = use.program();
}

}  // namespace optswarm
