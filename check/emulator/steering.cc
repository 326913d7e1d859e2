// How an Explorer makes its next input, and mends one that is not valid.

#include <algorithm>

#include "check/emulator/explorer.h"

namespace optswarm::emulator {
namespace {

using Role = World::Role;

/// Enough to fill a table of 16,384 words, as the benchmark's compressor does before all else.
constexpr uint32_t kMostSteps = 250'000;
/// Where every function has runs of its own, short ones find more in the same time.
constexpr uint32_t kFirstStepsOfIr = 600;
/// A branch that goes one way so much more often than the other holds a run up.
constexpr uint32_t kLongLoop = 24;

uint64_t unshifted(uint64_t bits, int shift, int width) {
  if (std::abs(shift) >= 64) return 0;
  return shift >= 0 ? signed_of(bits, width) >> shift : signed_of(bits, width) << -shift;
}

}  // namespace

Input Explorer::fresh_input() {
  Input input{.slots = {}, .seed = chance(), .choice = static_cast<uint16_t>(chance())};
  constexpr std::array<uint16_t, 4> kSkipped{256, 256, 192, 0};
  input.skipped = kSkipped[entries_.empty() ? 0 : chance() % kSkipped.size()];
  input.most_steps = bench_.pairing.kinship() == Kinship::kIr ? kFirstStepsOfIr : kUsualSteps;
  input.as_loaded = one_in(4);
  return input;
}

void Explorer::follow(const Hint& hint, int way, Input& input) {
  const int width = word_bits(bench_.pairing.isa());
  const Spaces& spaces = bench_.world.spaces();
  const bool by_second = hint.sides[0].origin == 0 || (hint.sides[1].origin != 0 && one_in(2));
  const Hint::Side& own = hint.sides[by_second ? 1 : 0];
  const Hint::Side& wanted = hint.sides[by_second ? 0 : 1];
  const Origin other = hint.sides[0].other != 0 ? hint.sides[0].other : hint.sides[1].other;
  const bool is_direct = own.origin != 0 && (other == 0 || !one_in(4));
  if (!is_direct && other == 0) return;
  Input::Slot& slot = input.slots[(is_direct ? own.origin : other) - 1];
  // Of what a table or a sum made of it, nothing is known.
  if (!is_direct) {
    const int place = one_in(2) ? 0 : 8 * static_cast<int>(chance() % (width / 8));
    const uint64_t byte = one_in(2) ? chance() % 24 : chance() & 0xff;
    slot.value = one_in(3) ? byte : (slot.value & ~(uint64_t{0xff} << place)) | byte << place;
    return;
  }
  if (way == kFlip) {
    const uint64_t mask = hint.mask != 0 ? hint.mask : low_bits(width);
    const uint64_t tested = own.bits & mask;
    uint64_t flipped =
        tested != 0 && one_in(2) ? tested : (one_in(2) ? mask & -mask : mask & chance());
    if (one_in(4)) flipped = uint64_t{1} << (width - 1);
    slot.value ^=
        own.shift >= 0 && own.shift < 64 ? flipped >> own.shift : unshifted(flipped, own.shift, 64);
  } else if (wanted.bits == 0 && own.bits == 0 &&
             bench_.world.role_of(slot.asker) == Role::kPointer) {
    slot.value = bench_.world.new_pointer(input);
  } else {
    uint64_t change = unshifted(wanted.bits - own.bits, own.shift, width);
    const uint64_t unit = own.shift < 0 ? unshifted(1, own.shift, width) : 1;
    // Pointers stay aligned, and further apart.
    const uint64_t step = spaces.is_made_up(wanted.bits) ? (4U << chance() % 6) : unit;
    if (way != kEqual) change += way == kAbove ? step : -step;
    slot.value += one_in(8) ? -change : change;
  }
}

void Explorer::scramble(Input& input) {
  if (input.slots.empty()) return;
  const int width = word_bits(bench_.pairing.isa());
  Input::Slot& slot = input.slots[chance() % input.slots.size()];
  const Role role = bench_.world.role_of(slot.asker);
  switch (chance() % 8) {
    case 0:
      slot.value ^= uint64_t{1} << chance() % (role == Role::kPointer ? 8 : width);
      break;
    case 1:
      slot.value += role == Role::kPointer ? 4 * (chance() % 9) - 16 : chance() % 9 - 4;
      break;
    case 2:
      slot.value =
          bench_.world.make_up(input, role, role == Role::kPointer ? width / 8 : 1, chance());
      break;
    default:
      slot.value = bench_.world.make_up(input, role, width / 8, chance());
  }
}

/// Has the words that no comparison looked at, other than pointers, made up anew.
void Explorer::forget_data(const Entry& entry, Input& input) {
  std::vector<bool> steers(input.slots.size() + 1);
  for (const Hint& hint : entry.hints) {
    for (const Hint::Side& side : hint.sides) steers[side.origin] = steers[side.other] = true;
  }
  const int bytes = word_bits(bench_.pairing.isa()) / 8;
  const bool wildly = one_in(2);
  for (size_t i = 0; i < input.slots.size(); ++i) {
    Input::Slot& slot = input.slots[i];
    const Role role = bench_.world.role_of(slot.asker);
    if (steers[i + 1] || role == Role::kPointer) continue;
    slot.value = wildly && role == Role::kAny ? chance()
                                              : bench_.world.make_up(input, role, bytes, chance());
  }
}

/// Whether no run has taken its branch the other way.
bool Explorer::is_open(const Hint& hint) const {
  return hint.site != nullptr && counts(*hint.site) &&
         (!hint.site->conditional || !features_[feature(*hint.site, !hint.taken, 0, false)]);
}

int Explorer::distance_of_other_way(const Hint& hint) const {
  if (hint.site == nullptr) return Aim::kFar;
  const Site& site = *hint.site;
  if (site.target == 0 || site.flow != Instruction::Flow::kJump) return aim_.from(site.address);
  return aim_.from(hint.taken ? site.address + site.size : site.target);
}

const Explorer::Entry& Explorer::pick_entry() {
  if (aim_.exists() && one_in(2)) return entries_[nearest_[chance() % nearest_.size()]];
  // Later entries have gone further.
  const auto any = [&] {
    return &entries_[std::max(chance() % entries_.size(), chance() % entries_.size())];
  };
  const Entry* best = any();
  for (int tries = aim_.exists() ? 2 : 0; tries > 0; --tries) {
    if (const Entry* other = any(); other->distance < best->distance) best = other;
  }
  return *best;
}

const Hint& Explorer::pick_hint(const Entry& entry) {
  const bool aims = aim_.exists() && entry.distance > 1;
  const auto rank = [&](const Hint& one) {
    return std::pair(aims ? distance_of_other_way(one) : 0, !is_open(one));
  };
  const Hint* best = &entry.hints[chance() % entry.hints.size()];
  for (int tries = one_in(2) ? 8 : 0; tries > 0; --tries) {
    if (const Hint& other = entry.hints[chance() % entry.hints.size()]; rank(other) < rank(*best))
      best = &other;
  }
  return *best;
}

Input Explorer::next_input() {
  for (const bool planned = !one_in(aim_.exists() ? 2 : 8); planned && !plans_.empty();) {
    const Plan plan = plans_.front();
    plans_.pop_front();
    const Entry& entry = entries_[plan.entry];
    const Hint& hint = entry.hints[plan.hint];
    if (hint.site != nullptr && !is_open(hint)) continue;
    Input input = entry.input;
    input.seed = chance();
    follow(hint, plan.way, input);
    return input;
  }
  if (entries_.empty() || one_in(8)) return fresh_input();
  const Entry& entry = pick_entry();
  Input input = entry.input;
  input.seed = chance();
  do {
    if (entry.hints.empty() || one_in(3)) {
      scramble(input);
    } else {
      follow(pick_hint(entry), static_cast<int>(chance() % kWays), input);
    }
  } while (one_in(3));
  // What the way here did not depend on may still decide whether a fault shows.
  if (one_in(4)) forget_data(entry, input);
  if (bench_.pairing.kinship() == Kinship::kSource) return input;
  input.last_call = one_in(8) ? 1 + chance() % 12 : 0;
  if (one_in(8)) {
    const Input other = fresh_input();
    input.skipped = other.skipped;
    input.choice = other.choice;
  }
  return input;
}

bool Explorer::repair(const Run::Repair& repair, Input& input) {
  World& world = bench_.world;
  const Value& value = repair.value;
  if (repair.role == Role::kAny || (value.origin == 0 && value.other == 0)) return false;
  Input::Slot* main = value.origin != 0 ? &input.slots[value.origin - 1] : nullptr;
  Input::Slot* rest = value.other != 0 ? &input.slots[value.other - 1] : nullptr;
  const bool points = main != nullptr && world.spaces().is_made_up(main->value);
  if (repair.role == Role::kPointer && main != nullptr && !points) {
    // Of a sum of two words, either may be the pointer.
    if (rest != nullptr && world.role_of(main->asker) != Role::kPointer &&
        (world.role_of(rest->asker) == Role::kPointer || one_in(8)))
      main = rest;
    world.learn(main->asker, Role::kPointer);
    main->value = world.new_pointer(input);
    return true;
  }
  Input::Slot* index =
      rest != nullptr && (main == nullptr || main->value < 4 || points != one_in(4)) ? rest : main;
  world.learn(index->asker, Role::kIndex);
  index->value =
      one_in(2) ? chance() % 4 : index->value & 0x0303030303030303 & (one_in(2) ? 0xff : ~0ULL);
  return true;
}

/// Steers a loop that went on for long to an early end. One that the input has no say in gets more
/// steps instead, as long as such runs have had less than their share of all.
bool Explorer::shorten(const Run& run, Input& input) {
  const Hint* chosen = nullptr;
  uint64_t seen = 0;
  for (const Hint& hint : run.hints) {
    if (hint.site == nullptr || !hint.site->conditional) continue;
    const auto [fewer, more] = std::minmax(hint.site->counts[0], hint.site->counts[1]);
    if (more >= kLongLoop && fewer <= more / kLongLoop && one_in(++seen)) chosen = &hint;
  }
  if (chosen != nullptr && !one_in(8)) {
    for (const Hint::Side& side : chosen->sides) {
      const Input::Slot* slot = side.origin != 0 ? &input.slots[side.origin - 1] : nullptr;
      if (slot != nullptr && slot->value > kUsualSteps &&
          !bench_.world.spaces().is_made_up(slot->value) && one_in(2))
        return repair({{.origin = side.origin}, Role::kIndex}, input);
    }
    follow(*chosen, one_in(2) ? kEqual : static_cast<int>(chance() % kWays), input);
    return true;
  }
  const uint64_t share = steps_ / (bench_.pairing.kinship() == Kinship::kIr ? 4 : 2);
  if (run.steps <= input.most_steps || input.most_steps >= kMostSteps || long_steps_ > share)
    return false;
  input.most_steps = input.most_steps < kUsualSteps ? kUsualSteps : 5 * input.most_steps;
  return true;
}

}  // namespace optswarm::emulator
