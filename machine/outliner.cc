#include "machine/outliner.h"

#include <llvm/Target/TargetMachine.h>

#include <algorithm>
#include <queue>

#include "machine/near_jumps.h"

namespace optswarm::machine {
namespace {

using Role = Unit::Role;

constexpr size_t kLongestRepeat = 64;

/// What ends the repeats that a kind of stub takes.
Role last_role(StubKind kind) {
  if (kind == StubKind::kThunk) return Role::kCall;
  return kind == StubKind::kJump ? Role::kExit : Role::kPlain;
}

/// One round: finds every repeat, then takes the one that saves most until none saves anything.
class Round {
 public:
  Round(const Functions& functions, Stubs& stubs)
      : functions_(functions),
        stubs_(stubs),
        routes_(architecture_of(*functions.front()).routes(*functions.front())),
        packs_(architecture_of(*functions.front()).packing().has_value()),
        near_jumps_(functions),
        text_(text_of(functions)),
        taken_(text_.units.size()) {
    std::vector<uint32_t> starts;
    int total = 0;
    for (const Unit& unit : text_.units) {
      if (unit.token != 0) starts.push_back(bytes_before_.size());
      bytes_before_.push_back(total);
      total += unit.bytes;
    }
    extend(starts, 0, 0);
  }

  bool run() {
    bool made = false;
    while (!queue_.empty()) {
      const auto [bound, number] = queue_.top();
      queue_.pop();
      const Plan plan = plan_for(repeats_[-number]);
      if (plan.gain <= 0) continue;
      if (plan.gain < bound) {
        queue_.emplace(plan.gain, number);
      } else {
        carry_out(repeats_[-number], plan);
        made = true;
      }
    }
    return made;
  }

 private:
  struct Repeat {
    const Route* route;
    size_t length;
    int stub_bytes;
    /// Ascending.
    std::vector<uint32_t> starts;
    /// The function that it ends in, if a stub saves by lying beside that.
    const llvm::Function* beside = nullptr;
    /// The same, if it has to.
    llvm::MachineFunction* home = nullptr;
  };
  struct Site {
    uint32_t start;
    int offset;
    /// What it would take with a stub near it.
    int near;
    /// What it takes under the plan so far, and the copy of the stub that it then uses.
    int bytes;
    int copy = -1;
  };
  struct Plan {
    int gain = 0;
    std::vector<Site> sites;
    /// The function after which each copy of the stub goes.
    std::vector<size_t> copies;
  };

  [[nodiscard]] std::span<const Unit> units(uint32_t start, size_t length) const {
    return std::span(text_.units).subspan(start, length);
  }
  [[nodiscard]] int bytes(uint32_t start, size_t length) const {
    return bytes_before_[start + length] - bytes_before_[start];
  }

  /// The bytes of one copy of the stub.
  [[nodiscard]] int cost_of(const Repeat& repeat) const {
    if (repeat.beside == nullptr) return repeat.stub_bytes;
    // The first stub can run on into that function, and the others have a short jump.
    return repeat.stub_bytes - (stubs_.one_ends_in(repeat.beside) ? 2 : 4);
  }

  /// `starts` agree in their first `length` units. Sorts them by the next.
  void extend(std::span<uint32_t> starts, size_t length, Scratch touched) {
    const auto token = [&](uint32_t start) { return text_.units[start + length].token; };
    std::ranges::sort(starts, {}, [&](uint32_t start) { return std::pair(token(start), start); });
    while (!starts.empty()) {
      const auto same = starts.first(std::ranges::upper_bound(starts, token(starts[0]), {}, token) -
                                     starts.begin());
      starts = starts.subspan(same.size());
      const Unit& last = text_.units[same[0] + length];
      if (same.size() < 2 || last.token == 0) continue;
      // The same instruction may touch more where it is part of a prologue.
      Scratch all = touched;
      for (const uint32_t start : same) all |= text_.units[start + length].touched;
      for (const Route& route : routes_) {
        if (last_role(route.kind) == last.role && (route.keeps & all) == 0)
          offer(route, length + 1, same);
      }
      if (last.role == Role::kPlain && length + 1 < kLongestRepeat) extend(same, length + 1, all);
    }
  }

  void offer(const Route& route, size_t length, std::span<const uint32_t> starts) {
    Repeat repeat{.route = &route, .length = length, .stub_bytes = route.end, .starts = {}};
    for (const Unit& unit : units(starts[0], length)) repeat.stub_bytes += unit.stub_bytes;
    const llvm::MachineInstr& last = *units(starts[0], length).back().first;
    if (route.kind == StubKind::kThunk && is_packed(callee_of(last)))
      repeat.beside = callee_of(last);
    if (route.kind == StubKind::kThunk && near_jumps_.binds(last)) {
      repeat.home = near_jumps_.home_for(last);
      if (repeat.home == nullptr) return;
    }
    int most = -cost_of(repeat);
    for (const uint32_t start : starts) {
      const Unit& first = text_.units[start];
      if ((first.live & route.overwrites) != 0 || bytes(start, length) <= route.near ||
          (repeat.home != nullptr && !NearJumps::may_use(*first.first->getMF())))
        continue;
      repeat.starts.push_back(start);
      most += bytes(start, length) - route.near;
    }
    if (most <= 0) return;
    queue_.emplace(most, -std::ssize(repeats_));
    repeats_.push_back(std::move(repeat));
  }

  [[nodiscard]] Plan plan_for(const Repeat& repeat) const {
    Plan plan;
    if (repeat.home != nullptr && !near_jumps_.has_room(*repeat.home, repeat.stub_bytes))
      return plan;
    size_t free_from = 0;
    for (const uint32_t start : repeat.starts) {
      const auto marks = std::span(taken_).subspan(start, repeat.length);
      if (start < free_from || llvm::is_contained(marks, 1)) continue;
      free_from = start + repeat.length;
      const llvm::MachineFunction& function = *text_.units[start].first->getMF();
      const bool apart = packs_ && !is_packed(&function.getFunction());
      plan.sites.push_back({.start = start,
                            .offset = text_.units[start].offset,
                            .near = apart ? repeat.route->far : repeat.route->near,
                            .bytes = bytes(start, repeat.length)});
    }
    while (add_copy(repeat, plan)) {
    }
    return plan;
  }

  /// Puts a copy of the stub where it saves most, if it saves anything.
  bool add_copy(const Repeat& repeat, Plan& plan) const {
    const Route& route = *repeat.route;
    int from_afar = -cost_of(repeat);
    std::vector<int> more_if_near{0};
    for (const Site& site : plan.sites) {
      from_afar += std::max(0, site.bytes - route.far);
      more_if_near.push_back(more_if_near.back() +
                             std::clamp(site.bytes - site.near, 0, route.far - site.near));
    }
    const auto sum_before = [&](int offset) {
      return more_if_near[std::ranges::lower_bound(plan.sites, offset, {}, &Site::offset) -
                          plan.sites.begin()];
    };
    int best = 0;
    size_t after = 0;
    for (const Site& site : plan.sites) {
      const size_t own = std::ranges::upper_bound(text_.ends, site.offset) - text_.ends.begin();
      for (const size_t function : {own, own - (own > 0 ? 1 : 0)}) {
        const int place = text_.ends[function];
        const int gain = from_afar + sum_before(place + kNear) - sum_before(place - kNear);
        if (gain > best) std::tie(best, after) = std::pair(gain, function);
      }
    }
    if (best <= 0) return false;
    for (Site& site : plan.sites) {
      const int distance = site.offset - text_.ends[after];
      const int way = distance >= -kNear && distance < kNear ? site.near : route.far;
      if (way >= site.bytes) continue;
      site.bytes = way;
      site.copy = static_cast<int>(plan.copies.size());
    }
    plan.copies.push_back(after);
    plan.gain += best;
    return true;
  }

  void carry_out(const Repeat& repeat, const Plan& plan) {
    llvm::DenseMap<int, std::optional<llvm::MachineOperand>> names;
    for (const Site& site : plan.sites) {
      if (site.copy < 0) continue;
      const std::span<const Unit> place = units(site.start, repeat.length);
      std::optional<llvm::MachineOperand>& name = names[site.copy];
      llvm::MachineFunction* neighbour =
          repeat.home != nullptr ? repeat.home : functions_[plan.copies[site.copy]];
      if (!name && repeat.home != nullptr) near_jumps_.take(*repeat.home, repeat.stub_bytes);
      if (!name) name = stubs_.make(place, repeat.route->kind, *neighbour);
      stubs_.use(*name, repeat.route->kind, place);
      std::fill_n(taken_.begin() + site.start, repeat.length, 1);
    }
  }

  const Functions& functions_;
  Stubs& stubs_;
  const std::vector<Route> routes_;
  /// Then only packed functions can be near a stub.
  const bool packs_;
  NearJumps near_jumps_;
  const Text text_;
  std::vector<int> bytes_before_;
  std::vector<uint8_t> taken_;
  std::vector<Repeat> repeats_;
  /// What a repeat saves at most, and minus its number.
  std::priority_queue<std::pair<int, ptrdiff_t>> queue_;
};

}  // namespace

bool outline(const Functions& functions, Stubs& stubs) { return Round(functions, stubs).run(); }

}  // namespace optswarm::machine
