#include "compiler/inspect/stack.h"

#include <algorithm>

#include "system/error.h"
#include "system/text.h"

namespace optswarm::inspect {
namespace {

constexpr const char* kUncalled = "uncalled";
/// Cortex-M has no more. The first 16 are the core's, where vendors keep checksums and the like.
constexpr int kMostVectors = 512;
constexpr int kCoreVectors = 16;

const Function* thumb_function(const CodeFile& file, std::optional<uint64_t> word) {
  const Function* function = word && (*word & 1) != 0 ? file.function_at(*word - 1) : nullptr;
  return function != nullptr && function->start == *word - 1 ? function : nullptr;
}

/// A Cortex-M's table begins a section, with the top of the stack and then the reset handler.
std::vector<const Function*> vector_table(const CodeFile& file) {
  std::vector<const Function*> best;
  for (const Section& section : file.sections()) {
    const uint64_t top = number_at(section.bytes, 0, 4);
    if (!file.is_cortex_m() || !section.is_loaded || top == 0 || top % 4 != 0) continue;
    std::vector<const Function*> table;
    for (uint64_t i = 1; i < kMostVectors && 4 * i < section.bytes.size(); ++i) {
      const uint64_t word = number_at(section.bytes, 4 * i, 4);
      const Function* function = thumb_function(file, word);
      if (function == nullptr && (i == 1 || (word != 0 && i >= kCoreVectors))) break;
      if (function != nullptr) table.push_back(function);
    }
    if (!table.empty() && (best.empty() || table[0]->start == file.entry())) best = table;
  }
  return best;
}

}  // namespace

/// Tarjan's algorithm, which finishes a group after all that it calls.
class Stacks::Grouper {
 public:
  explicit Grouper(Stacks& stacks) : stacks_(stacks), order_(stacks.nodes_.size(), kNew) {
    for (size_t node = 0; node < order_.size(); ++node) visit(node);
  }

 private:
  static constexpr size_t kNew = SIZE_MAX - 1;
  static constexpr size_t kDone = SIZE_MAX;

  size_t visit(size_t node) {
    if (order_[node] != kNew) return order_[node];
    const size_t place = order_[node] = open_.size();
    open_.push_back(node);
    size_t lowest = place;
    for (const auto& [callee, held] : stacks_.nodes_[node].callees)
      lowest = std::min(lowest, visit(callee));
    if (lowest < place) return lowest;
    Group group{.members = {open_.begin() + static_cast<ptrdiff_t>(place), open_.end()}};
    open_.resize(place);
    for (const size_t member : group.members) {
      order_[member] = kDone;
      stacks_.nodes_[member].group = stacks_.groups_.size();
    }
    stacks_.measure(stacks_.groups_.emplace_back(std::move(group)));
    return kDone;
  }

  Stacks& stacks_;
  std::vector<size_t> order_;
  std::vector<size_t> open_;
};

Stacks::Stacks(const CodeFile& file) : flow_(file) {
  for (const Function& function : file.functions()) {
    if (!function.is_shared && (function.is_typed || function.start == file.entry()))
      node_at(function.start);
  }
  for (size_t node = 0; node < nodes_.size(); ++node) {
    for (const Routine::Edge& edge : nodes_[node].routine->edges) {
      const size_t callee = node_at(edge.target);
      int64_t& held = nodes_[node].callees[callee];
      held = std::max(held, edge.depth);
    }
  }
  const Grouper grouper(*this);
  for (const Node& node : nodes_) {
    for (const auto& [callee, held] : node.callees)
      nodes_[callee].is_called |= nodes_[callee].group != node.group;
  }
  find_entries();
}

size_t Stacks::node_at(uint64_t address) {
  const auto [known, fresh] = by_address_.try_emplace(address, nodes_.size());
  if (!fresh) return known->second;
  const Function* function = flow_.file().function_at(address);
  nodes_.push_back({function, &flow_.routine(address)});
  if (address != function->start) return known->second;
  by_name_.emplace(function->name, known->second);
  for (const std::string& alias : function->aliases) by_name_.emplace(alias, known->second);
  return known->second;
}

int64_t Stacks::held_within(size_t node) const {
  int64_t most = 0;
  for (const auto& [callee, held] : nodes_[node].callees) {
    if (nodes_[callee].group == nodes_[node].group) most = std::max(most, held);
  }
  return most;
}

void Stacks::measure(Group& group) const {
  const size_t number = nodes_[group.members[0]].group;
  int64_t most = INT64_MIN;
  for (const size_t member : group.members) {
    const int64_t within = held_within(member);
    group.cycle += within;
    const auto offer = [&](int64_t bytes, std::optional<size_t> next) {
      if (bytes - within > most)
        std::tie(most, group.last, group.next) = std::tuple(bytes - within, member, next);
    };
    offer(nodes_[member].routine->frame, std::nullopt);
    for (const auto& [callee, held] : nodes_[member].callees) {
      if (nodes_[callee].group != number) offer(held + depth(callee), callee);
    }
  }
  group.depth = group.cycle + most;
}

void Stacks::find_entries() {
  const std::vector<const Function*> vectors = vector_table(flow_.file());
  std::map<size_t, const char*> kinds;
  const auto note = [&](uint64_t address, const char* kind) {
    if (const auto node = by_address_.find(address); node != by_address_.end())
      kinds.try_emplace(node->second, kind);
  };
  note(flow_.file().entry(), "entry");
  for (const Function* handler : vectors)
    note(handler->start, handler == vectors[0] ? "entry" : "handler");
  for (const auto& [address, node] : by_address_) {
    if (nodes_[node].routine->ends_interrupt) note(address, "handler");
  }
  for (const Group& group : groups_) {
    if (std::ranges::any_of(group.members, [&](size_t member) {
          return nodes_[member].is_called || kinds.contains(member);
        }))
      continue;
    for (const size_t member : group.members) kinds.try_emplace(member, kUncalled);
  }
  entries_.assign(kinds.begin(), kinds.end());
  std::ranges::sort(entries_, {}, [&](const auto& entry) {
    return std::tuple(std::string_view(entry.second), -depth(entry.first),
                      std::string_view(nodes_[entry.first].function->name));
  });
}

std::optional<size_t> Stacks::counterpart(const Function& function) const {
  std::optional<size_t> deepest;
  std::vector<std::string> names{function.name};
  names.insert(names.end(), function.aliases.begin(), function.aliases.end());
  for (const std::string& name : names) {
    for (auto [found, end] = by_name_.equal_range(name); found != end; ++found) {
      if (!deepest || depth(found->second) > depth(*deepest)) deepest = found->second;
    }
  }
  return deepest;
}

pb::EntryStack Stacks::describe(size_t node, const char* kind, const Stacks* stock) const {
  const auto name = [&](size_t one) { return valid_utf8(nodes_[one].function->name); };
  pb::EntryStack entry;
  entry.set_function(name(node));
  entry.set_kind(kind);
  entry.set_bytes(depth(node));
  if (const auto before =
          stock != nullptr ? stock->counterpart(*nodes_[node].function) : std::nullopt)
    entry.set_baseline_bytes(stock->depth(*before));
  for (std::optional<size_t> at = node; at; at = groups_[nodes_[*at].group].next) {
    entry.add_path(name(*at));
    if (const size_t last = groups_[nodes_[*at].group].last; last != *at)
      entry.add_path(name(last));
  }
  std::vector<bool> seen(nodes_.size());
  std::vector<size_t> reached{node};
  seen[node] = true;
  for (size_t i = 0; i < reached.size(); ++i) {
    const Node& one = nodes_[reached[i]];
    // A cycle of jumps takes no stack.
    if (groups_[one.group].cycle > 0) entry.add_recursive(name(reached[i]));
    if (one.routine->is_indirect) entry.add_indirect(name(reached[i]));
    if (one.routine->is_dynamic) entry.add_dynamic(name(reached[i]));
    for (const auto& [callee, held] : one.callees) {
      if (!seen[callee]) reached.push_back(callee);
      seen[callee] = true;
    }
  }
  return entry;
}

std::vector<pb::EntryStack> Stacks::entries(const Stacks* stock, size_t most_uncalled) const {
  std::vector<pb::EntryStack> all;
  size_t uncalled = 0;
  for (const auto& [node, kind] : entries_) {
    if (kind != kUncalled || uncalled++ < most_uncalled) all.push_back(describe(node, kind, stock));
  }
  return all;
}

pb::EntryStack Stacks::from(const std::string& function, const Stacks* stock) const {
  const std::optional<size_t> node = counterpart({.name = function});
  if (!node) refuse("it has no function {}; it may have been inlined", function);
  const auto listed = std::ranges::find(entries_, *node, [](const auto& one) { return one.first; });
  return describe(*node, listed != entries_.end() ? listed->second : "called", stock);
}

std::optional<Stacks::Excess> Stacks::excess(const Stacks& stock, int64_t bytes) const {
  // For each group, the least room that a chain which is too deep leaves it.
  std::vector<int64_t> room(groups_.size(), INT64_MAX);
  int64_t deepest = 0;
  for (const Group& group : stock.groups_) deepest = std::max(deepest, group.depth);
  Excess found;
  for (const auto& [node, kind] : entries_) {
    const std::optional<size_t> before = stock.counterpart(*nodes_[node].function);
    const int64_t limit = std::max(bytes, before ? stock.depth(*before) : deepest);
    room[nodes_[node].group] = std::min(room[nodes_[node].group], limit);
    if (depth(node) > limit && found.what.empty()) {
      found.what = fmt::format("{} would need {} bytes of stack, and its limit is {}",
                               valid_utf8(nodes_[node].function->name), depth(node), limit);
    }
  }
  if (found.what.empty()) return std::nullopt;
  std::set<std::string> all;
  for (size_t number = groups_.size(); number-- > 0;) {
    const Group& group = groups_[number];
    if (group.depth <= room[number]) continue;
    for (const size_t member : group.members) {
      const Node& node = nodes_[member];
      const std::optional<size_t> before = stock.counterpart(*node.function);
      all.insert(node.function->name);
      if (!before || node.routine->frame > stock.nodes_[*before].routine->frame)
        found.functions.insert(node.function->name);
      const int64_t left = room[number] - group.cycle + held_within(member);
      for (const auto& [callee, held] : node.callees) {
        int64_t& callees = room[nodes_[callee].group];
        if (nodes_[callee].group != number) callees = std::min(callees, left - held);
      }
    }
  }
  if (found.functions.empty()) found.functions = std::move(all);
  return found;
}

std::string stack_usage(const CodeFile& file, const std::string& source, bool only_shared) {
  Flow flow(file);
  // What a stub itself adds shows from where it is entered.
  std::map<const Function*, int64_t> shared;
  std::string lines;
  for (const Function& function : file.functions()) {
    if (function.is_shared) shared.try_emplace(&function, 0);
    if (function.is_shared || !function.is_typed) continue;
    const Routine& routine = flow.routine(function.start);
    for (const Routine::Way& way : routine.ways) {
      if (way.link == kNoRegister) continue;
      int64_t& bytes = shared[file.function_at(way.target)];
      bytes = std::max(bytes, flow.routine(way.target).frame + file.instruction_set().pushed);
    }
    if (only_shared) continue;
    lines += fmt::format("{}:{}\t{}\t{}\n", source, function.name, routine.frame,
                         routine.is_dynamic ? "dynamic" : "static");
  }
  for (const auto& [function, bytes] : shared)
    lines += fmt::format("{}:{}\t{}\tstatic\n", source, function->name, bytes);
  return lines;
}

}  // namespace optswarm::inspect
