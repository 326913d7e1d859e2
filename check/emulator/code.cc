#include "check/emulator/code.h"

#include <algorithm>
#include <set>

namespace optswarm::emulator {
namespace {

using Flow = Instruction::Flow;

/// Calls are followed this far to learn which arguments they take.
constexpr int kDeepestCallee = 24;

constexpr Registers only(int number) { return Registers{1} << number; }

bool goes_on(const Instruction& one) {
  return one.conditional || one.flow == Flow::kNext || one.flow == Flow::kCall;
}

bool is_padding(const Instruction& one) {
  return one.flow == Flow::kTrap ||
         (one.flow == Flow::kNext && one.writes == 0 && !one.acts && one.next_it_state == 0);
}

Registers result_registers(const Abi& abi) {
  return only(abi.arguments[0]) | only(abi.arguments[1]) |
         (abi.float_result != 0 ? Registers{3} << abi.float_result : 0);
}

}  // namespace

Code::Code(const Image& image)
    : image_(image), abi_(abi_of(image.isa())), bodies_(image.objects().size()) {}

Site* Code::at(uint64_t address, uint8_t it_state) {
  Site*& known = by_address_[address ^ uint64_t{it_state} << 56];
  if (known != nullptr) return known;
  const Object* owner = image_.at(address);
  if (owner == nullptr || !(owner->is_function || owner->section->executable) ||
      owner->section->content.empty() || image_.is_marked_data(address))
    return nullptr;
  Site& site = sites_.emplace_back();
  static_cast<Instruction&>(site) =
      decode(image_.isa(), address, Image::read(*owner->section, address, 4), it_state);
  site.owner = owner;
  const bool stores_double = image_.has_doubles() && (site.encoding & 0xe003) == 0xa002;
  if (owner->is_arm || stores_double) site.flow = Flow::kLacking;
  return known = &site;
}

std::vector<Site*> Code::sweep(const Object& function) {
  std::vector<Site*> sites;
  std::set<uint64_t> literals;
  std::set<uint64_t> targets;
  uint8_t it_state = 0;
  bool reached = true;
  for (uint64_t address = function.start; address < function.end;) {
    Site* site = literals.contains(address & ~3ULL) ? nullptr : at(address, it_state);
    address += site != nullptr ? site->size : 2;
    it_state = site != nullptr ? site->next_it_state : 0;
    if (site == nullptr || (!reached && !targets.contains(site->address) && is_padding(*site))) {
      reached = false;
      continue;
    }
    if (site->literal != 0) literals.insert(site->literal & ~3ULL);
    targets.insert(site->target);
    // A call that the linker has not shortened is AUIPC and JALR.
    if (image_.isa() != Isa::kThumb && !sites.empty() && (site->encoding & 0x7f) == 0x67 &&
        (sites.back()->encoding & 0x7f) == 0x17 && site->reads == sites.back()->writes) {
      site->target = (sites.back()->address + signed_of(sites.back()->encoding & 0xfffff000, 32) +
                      signed_of(site->encoding >> 20, 12)) &
                     low_bits(word_bits(image_.isa()));
    }
    sites.push_back(site);
    reached = goes_on(*site);
  }
  return sites;
}

const Object* Code::callee_of(const Site& site) const {
  if (site.target == 0 || (site.flow != Flow::kCall && site.owner->holds(site.target)))
    return nullptr;
  const Object* object = image_.at(site.target);
  return object != nullptr && object->is_function ? object : nullptr;
}

const Body& Code::body(const Object& function) {
  std::unique_ptr<Body>& known = bodies_[image_.index_of(function)];
  if (known) return *known;
  known = std::make_unique<Body>();
  Body& body = *known;
  body.sites = sweep(function);
  body.own = body.sites.size();
  std::set<uint64_t> targets;
  for (size_t i = 0; i < body.sites.size(); ++i) {
    const Site& site = *body.sites[i];
    if (site.flow == Flow::kLacking && body.lacking == nullptr) body.lacking = &site;
    if (site.flow == Flow::kJump) targets.insert(site.target);
    const Object* callee = callee_of(site);
    const auto take_in = [&](const Object* shared) {
      const auto is_its = [&](const Site* one) { return one->owner == shared; };
      if (shared == nullptr || !shared->is_shared || std::ranges::any_of(body.sites, is_its))
        return;
      std::ranges::copy(sweep(*shared), std::back_inserter(body.sites));
      if (std::ranges::count(body.callees, shared) == 0) body.callees.push_back(shared);
    };
    if (site.flow == Flow::kJump) take_in(callee);
    if (goes_on(site) && site.address + site.size == site.owner->end)
      take_in(image_.at(site.owner->end));
    body.returns |= site.flow == Flow::kReturn || site.flow == Flow::kLacking ||
                    (site.flow == Flow::kJump && !function.holds(site.target));
    if (callee != nullptr && std::ranges::count(body.callees, callee) == 0)
      body.callees.push_back(callee);
  }
  // It may run on into the next function.
  body.returns |= body.own == 0 || (body.sites[body.own - 1]->flow == Flow::kNext &&
                                    !is_padding(*body.sites[body.own - 1]));
  for (size_t i = 0; i < body.own; ++i) {
    const Flow before = i == 0 ? Flow::kJump : body.sites[i - 1]->flow;
    if ((before != Flow::kNext && before != Flow::kCall) ||
        targets.contains(body.sites[i]->address))
      body.blocks.push_back(body.sites[i]);
  }
  return body;
}

/// A register counts as live only if something that matters needs it. Without `guess_calls`, a call
/// needs all. With it, a call needs what its callee reads, and saving a register is no use of it.
std::vector<Registers> Code::live_before(const Body& body, Registers at_return, bool guess_calls) {
  const size_t count = body.sites.size();
  const Registers sp = only(abi_.stack_pointer);
  const Registers unknown = guess_calls ? 0 : ~Registers{0};
  std::unordered_map<uint64_t, size_t> indexes;
  for (size_t i = 0; i < count; ++i) indexes[body.sites[i]->address] = i;
  const auto index_of = [&](uint64_t address) {
    const auto found = indexes.find(address);
    return found != indexes.end() ? found->second : count;
  };
  struct Step {
    size_t next;
    size_t target;
    Registers beyond = 0;
    Registers kills = 0;
  };
  std::vector<Step> steps;
  for (const Site* site : body.sites) {
    Step step{goes_on(*site) ? index_of(site->address + site->size) : count,
              site->flow == Flow::kJump ? index_of(site->target) : count};
    const Object* callee = callee_of(*site);
    if (site->flow == Flow::kReturn) {
      step.beyond = at_return | sp | (guess_calls ? 0 : abi_.preserved);
    } else if (site->flow != Flow::kNext && step.target == count) {
      step.beyond = guess_calls && callee != nullptr ? parameters(*callee) : unknown;
      if (site->flow == Flow::kCall && (callee == nullptr || !callee->is_shared))
        step.kills = abi_.scratch;
    } else if (goes_on(*site) && step.next == count) {
      step.beyond = unknown;
    }
    steps.push_back(step);
  }
  std::vector<Registers> live(count + 1);
  for (bool grew = true; std::exchange(grew, false);) {
    for (size_t i = count; i-- > 0;) {
      const Site& site = *body.sites[i];
      const Step& step = steps[i];
      const Registers after = (live[step.next] & ~step.kills) | live[step.target] | step.beyond;
      const bool saves = guess_calls && site.acts && (site.writes & sp) != 0;
      const bool matters =
          site.acts || site.flow != Flow::kNext || (site.writes & (after | sp)) != 0;
      Registers before = after;
      if (matters)
        before = (site.conditional ? after : after & ~site.writes) | (saves ? 0 : site.reads);
      grew |= std::exchange(live[i], live[i] | before) != (live[i] | before);
    }
  }
  // The caller wants to know what is live after each instruction too.
  live.resize(2 * count + 1);
  for (size_t i = 0; i < count; ++i)
    live[count + 1 + i] = live[steps[i].next] | live[steps[i].target] | steps[i].beyond;
  return live;
}

Registers Code::parameters(const Object& function) {
  if (depth_ == kDeepestCallee) return 0;
  if (const auto [known, fresh] = parameters_.try_emplace(&function, 0); !fresh)
    return known->second;
  ++depth_;
  const Registers live = live_before(body(function), result_registers(abi_), true)[0];
  --depth_;
  return parameters_[&function] = live;
}

/// A caller that reads a register right after a call expects a result there, if the callee writes
/// it: GCC keeps values in registers that a callee is known to leave alone.
void Code::find_used_results() {
  used_results_.emplace();
  for (const Object& caller : image_.objects()) {
    if (!caller.is_function || caller.is_shared) continue;
    const Body& code = body(caller);
    const Object* callee = nullptr;
    Registers open = 0;
    for (size_t i = 0; i < code.own; ++i) {
      const Site& site = *code.sites[i];
      if (std::ranges::binary_search(code.blocks, site.address, {}, &Site::address)) open = 0;
      const bool saves = site.acts && bit(site.writes, abi_.stack_pointer);
      if ((site.reads & open) != 0 && !saves) (*used_results_)[callee] |= site.reads & open;
      open &= ~site.writes;
      if (site.flow != Flow::kCall) continue;
      callee = callee_of(site);
      open = callee != nullptr && !site.conditional ? result_registers(abi_) : 0;
    }
  }
}

Code::Results Code::results(const Object& function) {
  const Body& code = body(function);
  const size_t after = code.sites.size() + 1;
  const std::vector<Registers> with = live_before(code, result_registers(abi_), false);
  Results results;
  Registers written = 0;
  for (const Site* site : code.sites) written |= site->flow == Flow::kCall ? ~0ULL : site->writes;
  if (!code.callees.empty()) written = ~0ULL;
  for (int number = 0; number < kRegisters; ++number) {
    if (!bit(result_registers(abi_) & written, number)) continue;
    const std::vector<Registers> without =
        live_before(code, result_registers(abi_) & ~only(number), false);
    for (size_t i = 0; i < code.sites.size(); ++i) {
      const Site& site = *code.sites[i];
      if (site.acts || site.flow != Flow::kNext || bit(site.writes, abi_.stack_pointer) ||
          (site.writes & without[after + i]) != 0 || (site.writes & with[after + i]) == 0)
        continue;
      // One that writes two registers, such as UMULL, may be there for only the first.
      if (std::popcount(site.writes & result_registers(abi_)) > 1 && number != abi_.arguments[0])
        continue;
      (site.loads ? results.likely : results.sure) |= only(number);
    }
  }
  if (!used_results_) find_used_results();
  if (const auto used = used_results_->find(&function); used != used_results_->end())
    results.sure |= used->second & written;
  results.likely |= results.sure;
  // An upper half has a lower one.
  for (Registers* found : {&results.sure, &results.likely})
    *found |= *found >> 1 & result_registers(abi_);
  return results;
}

const Object* Code::delegate(const Object& function) {
  const Body& code = body(function);
  const Object* last = nullptr;
  const Object* delegate = nullptr;
  for (const Site* site : code.sites) {
    if (std::ranges::count(code.blocks, site) != 0 || bit(site->writes, abi_.arguments[0]))
      last = nullptr;
    const bool leaves = site->flow == Flow::kJump && !site->owner->holds(site->target);
    if (site->flow == Flow::kCall || leaves) last = callee_of(*site);
    if (site->flow != Flow::kReturn && !leaves) continue;
    if (last == nullptr || (delegate != nullptr && last != delegate)) return nullptr;
    delegate = last;
  }
  return delegate;
}

}  // namespace optswarm::emulator
