#include "check/emulator/aim.h"

#include <algorithm>

namespace optswarm::emulator {
namespace {

using Flow = Instruction::Flow;

/// Shared code may call shared code.
constexpr int kDeepestSharing = 2;

bool has_change(Pairing& pairing, const Object& function, int depth) {
  return pairing.is_changed(function) ||
         (depth < kDeepestSharing && std::ranges::any_of(
                                         pairing.code(0).body(function).callees,
                                         [&](const Object* one) {
                                           return one->is_shared &&
                                                  has_change(pairing, *one, depth + 1);
                                         }));
}

}  // namespace

bool has_change(Pairing& pairing, const Object& function) {
  return has_change(pairing, function, 0);
}

Aim::Aim(Pairing& pairing, const Object& function) {
  if (!has_change(pairing, function)) return;
  const Body& body = pairing.code(0).body(function);
  std::unordered_multimap<uint64_t, const Site*> comes_from;
  std::vector<const Site*> tables;
  std::deque<std::pair<const Site*, int>> open;
  for (const Site* site : body.sites) {
    if (site->conditional || site->flow == Flow::kNext || site->flow == Flow::kCall)
      comes_from.emplace(site->address + site->size, site);
    if (site->flow == Flow::kJump && site->target == 0) tables.push_back(site);
    if (site->flow == Flow::kJump) comes_from.emplace(site->target, site);
    const Object* callee = site->flow == Flow::kCall ? pairing.image(0).at(site->target) : nullptr;
    if (site->changed || (callee != nullptr && callee->is_shared && has_change(pairing, *callee)))
      open.emplace_back(site, 0);
  }
  while (!open.empty()) {
    const auto [site, distance] = open.front();
    open.pop_front();
    if (!distances_.emplace(site->address, distance).second) continue;
    const auto [first, last] = comes_from.equal_range(site->address);
    for (auto one = first; one != last; ++one) {
      one->second->conditional ? void(open.emplace_back(one->second, distance + 1))
                               : void(open.emplace_front(one->second, distance));
    }
    // What no jump names is a case of a table.
    for (size_t i = 0; first == last && i < tables.size(); ++i)
      open.emplace_back(tables[i], distance + 1);
  }
}

int Aim::from(uint64_t address) const {
  const auto found = distances_.find(address);
  return found != distances_.end() ? found->second : kFar;
}

}  // namespace optswarm::emulator
