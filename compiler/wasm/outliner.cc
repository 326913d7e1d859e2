#include "compiler/wasm/outliner.h"

#include <algorithm>
#include <bit>
#include <map>
#include <queue>
#include <span>

#include "compiler/wasm/recursion.h"
#include "compiler/wasm/stretch.h"

namespace optswarm::wasm {
namespace {

// On stb_vorbis, stb_truetype and zlib's enough.c, no looser limit gained more than 0.1%.
/// Each round can put the stubs of the one before into new ones.
constexpr int kRounds = 3;
constexpr uint32_t kLongest = 32;
/// Any of a stretch's first so many constants may become an argument.
constexpr int kPassedConstants = 2;
constexpr int kLeastGain = 4;
/// So many functions can be reached by a short call.
constexpr size_t kShortIndexes = 128;
constexpr int kShortCall = 2;
constexpr int kLongCall = 3;
/// A stub's size, type and count of locals.
constexpr int kStubOverhead = 3;

/// Where a stretch is.
struct Site {
  uint64_t hash;
  uint32_t start;
  uint32_t length;
  uint32_t passed;
  int saved;
};
using Sites = std::span<const Site>;

class Round {
 public:
  Round(const Module& module, Loops loops) : before_(module), after_(module), loops_(loops) {
    for (const Function& function : module.functions) {
      std::ranges::move(steps_of(function, module), std::back_inserter(steps_));
      ends_.push_back(steps_.size());
    }
    taken_.resize(steps_.size());
    count_calls();
    spare_recursion();
  }

  Module run() && {
    for (uint32_t start = 0; start < steps_.size(); ++start) find_sites(start);
    std::ranges::sort(sites_, {},
                      [](const Site& one) { return std::tuple(one.hash, one.start, one.passed); });
    choose_stubs();
    rewrite();
    return std::move(after_);
  }

 private:
  [[nodiscard]] bool calls_own_function(const Step& step) const {
    return step.instruction.opcode == kCall && step.instruction.index >= before_.imports.size();
  }

  /// Gives each call the size that it has once the functions are ordered.
  void count_calls() {
    std::vector<size_t> calls(before_.functions.size());
    for (const Step& step : steps_) {
      if (calls_own_function(step)) ++calls[step.instruction.index - before_.imports.size()];
    }
    for (size_t i = before_.imports.size(); i < kShortIndexes; ++i) short_calls_.push(0);
    for (const size_t count : calls) note_calls(count);
    for (Step& step : steps_) {
      if (!calls_own_function(step)) continue;
      const size_t count = calls[step.instruction.index - before_.imports.size()];
      step.bytes = !short_calls_.empty() && count >= short_calls_.top() ? kShortCall : kLongCall;
    }
  }

  void spare_recursion() {
    const std::vector<size_t> circles = circles_of(before_);
    for (size_t function = 0, next = 0; function < ends_.size(); ++function) {
      for (; next < ends_[function]; ++next) {
        Step& step = steps_[next];
        if (calls_own_function(step) &&
            circles[step.instruction.index - before_.imports.size()] == circles[function])
          step.effect.reset();
      }
    }
  }

  void note_calls(size_t count) {
    short_calls_.push(count);
    short_calls_.pop();
  }

  void find_sites(uint32_t start) {
    if (loops_ == Loops::kSpared && steps_[start].is_in_loop) return;
    const int constants = find_sites(start, 0);
    for (uint32_t passed = 1; passed < 1U << std::min(constants, kPassedConstants); ++passed)
      find_sites(start, passed);
  }

  /// Returns how many constants the longest stretch has.
  int find_sites(uint32_t start, uint32_t passed) {
    Stretch stretch(passed);
    // Each function ends in a step that no stretch takes.
    for (uint32_t length = 1; length <= kLongest && stretch.add(steps_[start + length - 1]);
         ++length) {
      if (stretch.is_whole() && stretch.saved() > kShortCall &&
          std::cmp_less_equal(std::bit_width(passed), stretch.constants()))
        sites_.push_back({stretch.hash(), start, length, passed, stretch.saved()});
    }
    return stretch.constants();
  }

  [[nodiscard]] Stretch stretch_at(const Site& site) const {
    Stretch stretch(site.passed);
    for (uint32_t i = 0; i < site.length; ++i) stretch.add(steps_[site.start + i]);
    return stretch;
  }

  struct Plan {
    std::vector<Site> sites;
    int64_t gain = 0;
  };

  /// With those of `alike` that are still free.
  [[nodiscard]] Plan plan_for(Sites alike, int call_bytes) const {
    Plan plan;
    uint32_t free_from = 0;
    for (const Site& site : alike) {
      const auto first = taken_.begin() + site.start;
      if (site.start < free_from || site.saved <= call_bytes ||
          std::find(first, first + site.length, true) != first + site.length)
        continue;
      free_from = site.start + site.length;
      plan.sites.push_back(site);
      plan.gain += site.saved - call_bytes;
    }
    return plan;
  }

  [[nodiscard]] Plan plan_for(Sites alike) const {
    Plan plan = plan_for(alike, kLongCall);
    if (!short_calls_.empty() && alike.size() > short_calls_.top()) {
      // The function that gives its short index up pays a byte for each call.
      Plan other = plan_for(alike, kShortCall);
      other.gain -= static_cast<int64_t>(short_calls_.top());
      if (other.gain > plan.gain) plan = std::move(other);
    }
    if (plan.sites.size() < 2) return {};
    const Stretch stretch = stretch_at(plan.sites[0]);
    const Function stub = stretch.stub();
    plan.gain -= std::ssize(stub.code) + 2 * std::ssize(stub.locals) + kStubOverhead;
    if (const Signature type = stretch.signature(); std::ranges::count(after_.types, type) == 0)
      plan.gain -= 3 + std::ssize(type.parameters) + std::ssize(type.results);
    return plan;
  }

  /// The best first. A gain is worked out again when its turn comes, as others take its sites.
  void choose_stubs() {
    std::priority_queue<std::tuple<int64_t, size_t, size_t>> queue;
    for (size_t first = 0, end = 0; first < sites_.size(); first = end) {
      while (end < sites_.size() && sites_[end].hash == sites_[first].hash) ++end;
      if (end - first < 2) continue;
      const int64_t gain = plan_for(Sites(sites_).subspan(first, end - first)).gain;
      if (gain >= kLeastGain) queue.emplace(gain, first, end - first);
    }
    while (!queue.empty()) {
      const auto [expected, first, count] = queue.top();
      queue.pop();
      const Plan plan = plan_for(Sites(sites_).subspan(first, count));
      if (plan.gain >= expected) {
        add_stub(plan.sites);
      } else if (plan.gain >= kLeastGain) {
        queue.emplace(plan.gain, first, count);
      }
    }
  }

  void add_stub(Sites sites) {
    const Stretch model = stretch_at(sites[0]);
    const auto index = static_cast<uint32_t>(after_.imports.size() + after_.functions.size());
    Function& stub = after_.functions.emplace_back(model.stub());
    stub.type = std::ranges::find(after_.types, model.signature()) - after_.types.begin();
    if (stub.type == after_.types.size()) after_.types.push_back(model.signature());
    note_calls(sites.size());
    for (const Site& site : sites) {
      std::fill_n(taken_.begin() + site.start, site.length, true);
      calls_[site.start] = stretch_at(site).call(index);
    }
  }

  void rewrite() {
    for (size_t function = 0, step = 0; function < ends_.size(); ++function) {
      std::string& code = after_.functions[function].code;
      for (code.clear(); step < ends_[function]; ++step) {
        if (!taken_[step]) {
          code += steps_[step].instruction.bytes;
        } else if (const auto call = calls_.find(step); call != calls_.end()) {
          code += call->second;
        }
      }
    }
  }

  const Module& before_;
  Module after_;
  Loops loops_;
  /// Of all functions in a row, and where each of those ends.
  std::vector<Step> steps_;
  std::vector<size_t> ends_;
  std::vector<Site> sites_;
  std::vector<bool> taken_;
  /// By the first step that each replaces.
  std::map<size_t, std::string> calls_;
  /// How often each of the functions with a short index is called.
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> short_calls_;
};

}  // namespace

Module outlined(Module module, Loops loops) {
  for (int round = 0; round < kRounds; ++round) module = Round(module, loops).run();
  return module;
}

}  // namespace optswarm::wasm
