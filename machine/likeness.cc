#include "machine/likeness.h"

#include <llvm/ADT/MapVector.h>

#include <deque>
#include <queue>

#include "machine/debug_info.h"
#include "machine/runs.h"

namespace optswarm::machine {
namespace {

using Role = Unit::Role;
using Steps = Run::Steps;

constexpr size_t kLongestPattern = 24;
/// How far the next instruction of a pattern may lie from the one before.
constexpr int kReach = 4;
/// Of the ways in which a pattern's places have chosen registers, so many are offered to the rest.
constexpr size_t kMostVariants = 4;

/// One place where a pattern's instructions are, in whatever order and registers.
struct Site {
  int run;
  Steps set = 0;
  llvm::SmallVector<uint8_t, 8> steps{};
  /// In the order in which the pattern names them first.
  llvm::SmallVector<int16_t, 8> webs{};
  /// They follow each other as they are.
  bool is_whole = true;
};

struct Pattern {
  const Route* route;
  std::vector<Site> sites;
};

/// A register for each web of a pattern.
using Variant = llvm::SmallVector<int8_t, 8>;

/// What the assembler reads of an instruction, but for the registers that may be others.
llvm::hash_code shape_of(const Run& run, const Run::Step& step) {
  if (step.webs.empty() || step.unit.first != step.unit.last)
    return llvm::hash_value(step.unit.token);
  llvm::hash_code shape = llvm::hash_value(-step.unit.first->getOpcode());
  for (const auto [operand, web] : llvm::zip(step.unit.first->explicit_operands(), step.webs)) {
    if (operand.isCPI()) {
      shape = llvm::hash_combine(shape, constant_of(operand));
    } else if (web == Run::kNoWeb || (run.web(web).is_fixed && run.is_preserved(web))) {
      shape = llvm::hash_combine(shape, operand);
    }
  }
  return shape;
}

class Likeness {
 public:
  explicit Likeness(const Functions& functions)
      : file_(*functions.front()),
        sizes_(*functions.front()),
        routes_(architecture_of(*functions.front()).routes(*functions.front())) {
    find_runs(text_of(functions));
    std::vector<Site> empty;
    for (const int run : llvm::seq<int>(std::ssize(runs_))) empty.push_back({run});
    extend(empty);
  }

  /// Takes the pattern that would save most, as the outliner will, until none saves anything.
  void run() {
    while (!queue_.empty()) {
      const auto [bound, number] = queue_.top();
      queue_.pop();
      const Pattern& pattern = patterns_[-number];
      const auto [gain, variant] = best_variant(pattern);
      if (gain <= 0) continue;
      if (gain < bound) {
        queue_.emplace(gain, number);
      } else {
        carry_out(pattern, variant);
      }
    }
    for (const auto& [function, changed] : renamed_)
      forget_dead_variables(*function, file_, changed);
  }

 private:
  void find_runs(const Text& text) {
    std::optional<LiveRegisters> live;
    const llvm::MachineFunction* current = nullptr;
    const std::span<const Unit> all = text.units;
    for (size_t start = 0, end = 0; end < all.size(); ++end) {
      if (is_movable(all[end]) && end - start + 1 < Run::kLongest) continue;
      const bool has_end = all[end].role == Role::kCall || all[end].role == Role::kExit;
      const auto units = all.subspan(start, end - start + (has_end ? 1 : 0));
      start = end + 1;
      if (units.size() < 2) continue;
      if (std::exchange(current, units[0].first->getMF()) != units[0].first->getMF())
        live.emplace(*current, file_);
      const Run& run = runs_.emplace_back(units, has_end, file_, live.value());
      std::vector<size_t>& shapes = shapes_.emplace_back();
      for (const Run::Step& step : run.steps()) shapes.push_back(shape_of(run, step));
    }
  }

  /// Adds a step to a site, and returns what sites have in common that go on alike.
  size_t add(Site& site, int next) const {
    const Run& run = runs_[site.run];
    const Run::Step& step = run.steps()[next];
    site.is_whole &= site.steps.empty() || site.steps.back() + 1 == next;
    site.steps.push_back(next);
    site.set |= Steps{1} << next;
    size_t key = shapes_[site.run][next];
    if (step.unit.first != step.unit.last) return key;
    for (const auto [operand, web] : llvm::zip(step.unit.first->explicit_operands(), step.webs)) {
      if (web == Run::kNoWeb || (run.web(web).is_fixed && run.is_preserved(web))) continue;
      if (!llvm::is_contained(site.webs, web)) site.webs.push_back(web);
      key = llvm::hash_combine(key, llvm::find(site.webs, web) - site.webs.begin(),
                               file_.sibling(operand.getReg(), 0).id());
    }
    return key;
  }

  /// `sites` have one pattern. Only those that stand whole somewhere are followed, since
  /// instructions that do not depend on each other have too many orders.
  void extend(const std::vector<Site>& sites) {
    llvm::MapVector<size_t, std::vector<Site>> longer;
    for (const Site& site : sites) {
      const Run& run = runs_[site.run];
      const int count = static_cast<int>(run.steps().size());
      const int first = site.steps.empty() ? 0 : std::max(0, site.steps.back() - kReach);
      const int end = site.steps.empty() ? count : std::min(count, site.steps.back() + 1 + kReach);
      for (int next = first; next < end; ++next) {
        if (!run.can_follow(site.set, next)) continue;
        Site grown = site;
        const size_t key = add(grown, next);
        longer[key].push_back(std::move(grown));
      }
    }
    for (auto& [key, alike] : longer) {
      if (alike.size() < 2 || llvm::none_of(alike, std::mem_fn(&Site::is_whole))) continue;
      const Role last = unit_of(alike[0], alike[0].steps.back()).role;
      if (last == Role::kPlain && alike[0].steps.size() < kLongestPattern) extend(alike);
      offer(last, std::move(alike));
    }
  }

  [[nodiscard]] const Unit& unit_of(const Site& site, int step) const {
    return runs_[site.run].steps()[step].unit;
  }
  [[nodiscard]] int bytes_of(const Site& site) const {
    int bytes = 0;
    for (const int step : site.steps) bytes += unit_of(site, step).bytes;
    return bytes;
  }
  /// In half bytes, since about half of the places will have a stub near them.
  [[nodiscard]] int saving_at(const Site& site, const Route& route) const {
    return 2 * bytes_of(site) - route.near - route.far;
  }
  [[nodiscard]] int cost_of(const Site& site, const Route& route) const {
    // A stub that ends in a function can mostly lie near enough to run on into it.
    return 2 * (bytes_of(site) + route.end - (route.kind == StubKind::kThunk ? route.far : 0));
  }

  void offer(Role last, std::vector<Site> sites) {
    const StubKind kind = last == Role::kCall   ? StubKind::kThunk
                          : last == Role::kExit ? StubKind::kJump
                                                : StubKind::kCall;
    const auto route = std::ranges::find(routes_, kind, &Route::kind);
    if (route == routes_.end()) return;
    std::erase_if(sites, [&](const Site& site) {
      return (unit_of(site, site.steps[0]).live & route->overwrites & ~kFlags) != 0;
    });
    if (sites.size() < 2) return;
    int most = -cost_of(sites[0], *route);
    for (const Site& site : sites) most += saving_at(site, *route);
    if (most <= 0) return;
    queue_.emplace(most, -std::ssize(patterns_));
    patterns_.push_back({&*route, std::move(sites)});
  }

  [[nodiscard]] Variant variant_of(const Site& site) const {
    Variant variant;
    for (const int web : site.webs) variant.push_back(runs_[site.run].homes()[web]);
    return variant;
  }

  [[nodiscard]] std::optional<std::pair<Run::Order, Run::Homes>> way_to(
      const Site& site, const Variant& variant) const {
    const Run& run = runs_[site.run];
    llvm::SmallVector<std::pair<int, int>> wishes;
    for (const auto [web, number] : llvm::zip(site.webs, variant)) {
      if (run.homes()[web] != number && run.web(web).is_fixed) return std::nullopt;
      wishes.emplace_back(web, number);
    }
    auto order = run.gathered(site.steps);
    if (!order) return std::nullopt;
    auto homes = run.granted(*order, site.set, wishes, sizes_);
    if (!homes) return std::nullopt;
    return std::pair(std::move(*order), std::move(*homes));
  }

  [[nodiscard]] std::pair<int, Variant> best_variant(const Pattern& pattern) const {
    // Each with its first site, and how many have it.
    std::vector<std::tuple<Variant, const Site*, int>> variants;
    std::vector<const Site*> open;
    for (const Site& site : pattern.sites) {
      if (runs_[site.run].is_locked(site.set)) continue;
      open.push_back(&site);
      const Variant own = variant_of(site);
      const auto known =
          llvm::find_if(variants, [&](const auto& one) { return get<0>(one) == own; });
      ++get<2>(known != variants.end() ? *known : variants.emplace_back(own, &site, 0));
    }
    std::ranges::stable_sort(variants, {}, [](const auto& one) { return -get<2>(one); });
    std::pair<int, Variant> best;
    for (const auto& [variant, model, count] :
         llvm::ArrayRef(variants).take_front(open.size() > 1 ? kMostVariants : 0)) {
      int gain = -cost_of(*model, *pattern.route);
      const Site* before = nullptr;
      for (const Site* site : open) {
        if ((before != nullptr && before->run == site->run && (before->set & site->set) != 0) ||
            !way_to(*site, variant))
          continue;
        gain += saving_at(*site, *pattern.route);
        before = site;
      }
      if (gain > best.first) best = {gain, variant};
    }
    return best;
  }

  void carry_out(const Pattern& pattern, const Variant& variant) {
    for (const Site& site : pattern.sites) {
      const auto way = way_to(site, variant);
      if (!way) continue;
      Run& run = runs_[site.run];
      run.reorder(way->first);
      if (const RegisterSet changed = run.rename(way->second))
        renamed_[unit_of(site, 0).first->getMF()] |= changed;
      run.lock(site.set);
    }
  }

  const RegisterFile file_;
  const Sizes sizes_;
  const std::vector<Route> routes_;
  std::deque<Run> runs_;
  /// By run and step.
  std::vector<std::vector<size_t>> shapes_;
  std::vector<Pattern> patterns_;
  /// What a pattern saves at most, and minus its number.
  std::priority_queue<std::pair<int, ptrdiff_t>> queue_;
  llvm::MapVector<llvm::MachineFunction*, RegisterSet> renamed_;
};

}  // namespace

void make_alike(const Functions& functions) { Likeness(functions).run(); }

}  // namespace optswarm::machine
