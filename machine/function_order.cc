#include "machine/function_order.h"

#include <llvm/IR/Module.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "machine/arch/sizes.h"

namespace optswarm::machine {
namespace {

/// How far a distance may be off, in bytes.
constexpr double kDoubt = 160;
/// A bound on the work, in calls looked at.
constexpr size_t kMostWork = 30'000'000;
constexpr int kSweeps = 4;

/// Moves one run at a time to the place beside a caller or callee where most calls are short.
class Arrangement {
 public:
  explicit Arrangement(const std::vector<Functions>& runs) {
    struct Place {
      int node;
      double offset;
    };
    llvm::DenseMap<const llvm::Function*, Place> starts;
    std::vector<std::pair<Place, const llvm::Function*>> calls;
    const Sizes sizes(*runs.front().front());
    for (const Functions& run : runs) {
      Place place{.node = static_cast<int>(nodes_.size()), .offset = 0};
      for (const llvm::MachineFunction* function : run) {
        starts[&function->getFunction()] = place;
        for (const llvm::MachineBasicBlock& block : *function) {
          for (const llvm::MachineInstr& instruction : block) {
            place.offset += sizes.shrinks(instruction) ? 3 : sizes.bytes(instruction);
            if (sizes.shrinks(instruction)) calls.emplace_back(place, callee_of(instruction));
          }
        }
      }
      nodes_.push_back({.run = &run, .size = place.offset});
    }
    for (const auto& [from, callee] : calls) {
      const auto found = starts.find(callee);
      if (found == starts.end() || found->second.node == from.node) continue;
      const Place to = found->second;
      for (const int end : {from.node, to.node}) nodes_[end].calls.push_back(calls_.size());
      calls_.push_back({.caller = from.node, .callee = to.node, .offset = from.offset - to.offset});
    }
    order_.resize(nodes_.size());
    std::iota(order_.begin(), order_.end(), 0);
    place();
  }

  void improve() {
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (int node = 0; node < std::ssize(nodes_) && work_ < kMostWork; ++node) move_well(node);
    }
  }

  [[nodiscard]] std::vector<Functions> runs() const {
    std::vector<Functions> ordered;
    ordered.reserve(order_.size());
    for (const int node : order_) ordered.push_back(*nodes_[node].run);
    return ordered;
  }

 private:
  struct Node {
    const Functions* run;
    double size = 0;
    double start = 0;
    std::vector<size_t> calls{};
  };
  struct Call {
    int caller;
    int callee;
    double offset;
  };

  void place() {
    double start = 0;
    for (const int node : order_) {
      nodes_[node].start = start;
      start += nodes_[node].size;
    }
  }

  /// From 1 for a call that is surely short down to 0.
  static double worth(double distance) {
    return std::clamp((kNear + kDoubt - std::abs(distance)) / (2 * kDoubt), 0.0, 1.0);
  }

  void move_well(int moved) {
    const Node& node = nodes_[moved];
    // Places are those of the others, with this run taken out.
    const auto start = [&](int other) {
      return nodes_[other].start - (nodes_[other].start > node.start ? node.size : 0);
    };
    std::map<double, double> gains{{node.start, 0}};
    for (const size_t call : node.calls) {
      const int other = calls_[call].caller + calls_[call].callee - moved;
      gains.try_emplace(start(other));
      gains.try_emplace(start(other) + nodes_[other].size);
    }
    for (const Call& call : calls_) {
      const double from = start(call.caller);
      const double to = start(call.callee);
      const double span = to - from - call.offset;
      const bool own = call.caller == moved || call.callee == moved;
      const double loss = own ? 0 : worth(span) - worth(std::abs(span) + node.size);
      // Another's call gets longer if the run comes to lie between its ends.
      for (auto gain = loss > 0 ? gains.upper_bound(std::min(from, to)) : gains.end();
           gain != gains.end() && gain->first <= std::max(from, to); ++gain)
        gain->second -= loss;
      if (!own) continue;
      for (auto& [at, gain] : gains) {
        const auto end = [&](int one) {
          return one == moved ? at : start(one) + (start(one) >= at ? node.size : 0);
        };
        gain += worth(end(call.callee) - end(call.caller) - call.offset);
      }
    }
    work_ += calls_.size() + order_.size() + node.calls.size() * gains.size();
    const auto best =
        std::ranges::max_element(gains, {}, [](const auto& entry) { return entry.second; });
    if (best->second <= gains[node.start]) return;
    std::erase(order_, moved);
    order_.insert(std::ranges::lower_bound(order_, best->first, {}, start), moved);
    place();
  }

  std::vector<Node> nodes_;
  std::vector<Call> calls_;
  std::vector<int> order_;
  size_t work_ = 0;
};

}  // namespace

std::vector<Functions> arranged(const std::vector<Functions>& runs) {
  Arrangement arrangement(runs);
  arrangement.improve();
  return arrangement.runs();
}

void order_functions(const Functions& functions) {
  if (functions.empty()) return;
  std::vector<Functions> runs;
  for (llvm::MachineFunction* function : functions) runs.push_back({function});
  Functions ordered;
  for (const Functions& run : arranged(runs)) ordered.push_back(run.front());
  put_in_order(functions, ordered);
}

void put_in_order(const Functions& functions, const Functions& ordered) {
  auto& list = functions.front()->getFunction().getParent()->getFunctionList();
  // What LLVM's outliner has made stays last: its callers' instructions live in its memory.
  const auto end = std::next(functions.back()->getFunction().getIterator());
  for (llvm::MachineFunction* function : ordered)
    list.splice(end, list, function->getFunction().getIterator());
}

}  // namespace optswarm::machine
