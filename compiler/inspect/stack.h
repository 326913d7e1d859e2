// The deepest stack that each entry point of a linked file can reach.
//
// A figure is an upper bound for the chains of direct calls, jumps and running on in which no
// function comes twice. What else the code can do is named beside it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/inspect/flow.h"
#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm::inspect {

class Stacks {
 public:
  /// `file` must outlive it.
  explicit Stacks(const CodeFile& file);

  /// The file's entry, its interrupt handlers, and at most so many of the other functions that
  /// nothing calls by name; in that order, and the deepest first. `stock` may be null.
  [[nodiscard]] std::vector<pb::EntryStack> entries(const Stacks* stock,
                                                    size_t most_uncalled = SIZE_MAX) const;
  /// Throws a usage Error if there is no such function.
  [[nodiscard]] pb::EntryStack from(const std::string& function, const Stacks* stock) const;

  struct Excess {
    /// Says which entry point is over its limit.
    std::string what;
    /// Those on a chain that is too deep which take more than in the stock link, or which it lacks.
    /// If there are none, all on such chains.
    std::set<std::string> functions;
  };
  /// An entry point's limit is `bytes`, or what it needs in `stock` if that is more.
  [[nodiscard]] std::optional<Excess> excess(const Stacks& stock, int64_t bytes) const;

 private:
  struct Node {
    const Function* function;
    const Routine* routine;
    /// By node: the most stack that this one holds while that runs.
    std::map<size_t, int64_t> callees{};
    size_t group = 0;
    bool is_called = false;
  };
  /// Functions that can all reach each other.
  struct Group {
    std::vector<size_t> members{};
    int64_t depth = 0;
    /// What its members hold together, and where the deepest chain leaves it.
    int64_t cycle = 0;
    size_t last = 0;
    std::optional<size_t> next{};
  };
  class Grouper;

  size_t node_at(uint64_t address);
  void measure(Group& group) const;
  void find_entries();
  [[nodiscard]] int64_t held_within(size_t node) const;
  [[nodiscard]] int64_t depth(size_t node) const { return groups_[nodes_[node].group].depth; }
  /// The deepest of those that share a name with `function`.
  [[nodiscard]] std::optional<size_t> counterpart(const Function& function) const;
  [[nodiscard]] pb::EntryStack describe(size_t node, const char* kind, const Stacks* stock) const;

  Flow flow_;
  std::vector<Node> nodes_;
  std::map<uint64_t, size_t> by_address_;
  std::multimap<std::string, size_t> by_name_;
  std::vector<Group> groups_;
  std::vector<std::pair<size_t, const char*>> entries_;
};

/// Lines as -fstack-usage writes them, for shared code alone or for every function. `source` stands
/// for their file.
std::string stack_usage(const CodeFile& file, const std::string& source, bool only_shared);

}  // namespace optswarm::inspect
