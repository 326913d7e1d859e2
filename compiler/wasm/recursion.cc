// Kosaraju's algorithm for strongly connected components.
#include "compiler/wasm/recursion.h"

#include <ranges>

#include "check/wasm/instructions.h"

namespace optswarm::wasm {
namespace {

using Graph = std::vector<std::vector<size_t>>;

/// Adds what `start` reaches and is not yet seen, each after all that it leads to. It uses the
/// edges up.
void walk(Graph& graph, size_t start, std::vector<bool>& seen, std::vector<size_t>& finished) {
  if (seen[start]) return;
  seen[start] = true;
  for (std::vector<size_t> path{start}; !path.empty();) {
    std::vector<size_t>& edges = graph[path.back()];
    if (edges.empty()) {
      finished.push_back(path.back());
      path.pop_back();
      continue;
    }
    if (!seen[edges.back()]) path.push_back(edges.back());
    seen[edges.back()] = true;
    edges.pop_back();
  }
}

}  // namespace

std::vector<size_t> circles_of(const Module& module) {
  const size_t count = module.functions.size();
  Graph callees(count);
  Graph callers(count);
  for (size_t caller = 0; caller < count; ++caller) {
    for (const Instruction& one : instructions_of(module.functions[caller].code)) {
      const size_t callee = one.index - module.imports.size();
      if (one.opcode != kCall || callee >= count) continue;
      callees[caller].push_back(callee);
      callers[callee].push_back(caller);
    }
  }
  std::vector<bool> seen(count);
  std::vector<size_t> order;
  for (size_t function = 0; function < count; ++function) walk(callees, function, seen, order);
  seen.assign(count, false);
  std::vector<size_t> circles(count);
  for (const size_t first : std::views::reverse(order)) {
    std::vector<size_t> members;
    walk(callers, first, seen, members);
    for (const size_t member : members) circles[member] = first;
  }
  return circles;
}

}  // namespace optswarm::wasm
