#include "check/emulator/explorer.h"

#include <algorithm>

#include "check/emulator/wording.h"

namespace optswarm::emulator {
namespace {

using Ending = Run::Ending;
using Role = World::Role;

// bench/machine_faults.py was the measure for these.
constexpr uint32_t kUsualSteps = 2'000;
constexpr uint32_t kRareSteps = 40'000;
constexpr int kMostRepairs = 8;
constexpr size_t kMostEntries = 2'000;
constexpr size_t kMostKeptSlots = 1'000;
constexpr int kMostShrinkingRuns = 400;
/// What a run costs beside its instructions, in those.
constexpr uint64_t kStepsToBegin = 30;

/// The ways to follow a Hint: make the two equal, or one off, or change the bits that were tested.
enum Way : uint8_t { kEqual, kAbove, kBelow, kFlip, kWays };

size_t feature(const Site& site, bool taken, uint32_t count, bool compared) {
  const uint64_t kind = std::min<uint32_t>(std::bit_width(count), 4) << 2 | (taken ? 2 : 0) | (compared ? 1 : 0);
  return mix(site.address ^ uint64_t{site.encoding} << 32, kind) & 0xffff;
}

uint64_t unshifted(uint64_t bits, int shift, int width) {
  if (std::abs(shift) >= 64) return 0;
  return shift >= 0 ? signed_of(bits, width) >> shift : signed_of(bits, width) << -shift;
}

}  // namespace

Explorer::Explorer(Bench& bench, Subject subject)
    : bench_(bench), subject_(std::move(subject)), seed_(0) {
  for (const char letter : subject_.name) seed_ = mix(seed_, static_cast<uint8_t>(letter));
}

Input Explorer::fresh_input() {
  Input input{.slots = {}, .seed = chance(), .choice = static_cast<uint16_t>(chance())};
  constexpr std::array<uint16_t, 4> kSkipped{256, 256, 192, 0};
  input.skipped = kSkipped[entries_.empty() ? 0 : chance() % kSkipped.size()];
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
    uint64_t flipped = tested != 0 && one_in(2) ? tested : (one_in(2) ? mask & -mask : mask & chance());
    if (one_in(4)) flipped = uint64_t{1} << (width - 1);
    slot.value ^= own.shift >= 0 && own.shift < 64 ? flipped >> own.shift : unshifted(flipped, own.shift, 64);
  } else if (wanted.bits == 0 && own.bits == 0 && bench_.world.role_of(slot.asker) == Role::kPointer) {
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
      slot.value = bench_.world.make_up(input, role, role == Role::kPointer ? width / 8 : 1, chance());
      break;
    default:
      slot.value = bench_.world.make_up(input, role, width / 8, chance());
  }
}

Input Explorer::next_input() {
  while (!plans_.empty() && !one_in(8)) {
    const Plan plan = plans_.front();
    plans_.pop_front();
    const Entry& entry = entries_[plan.entry];
    const Hint& hint = entry.hints[plan.hint];
    if (hint.site != nullptr && hint.site->conditional && features_[feature(*hint.site, !hint.taken, 0, false)])
      continue;
    Input input = entry.input;
    input.seed = chance();
    follow(hint, plan.way, input);
    return input;
  }
  if (entries_.empty() || one_in(8)) return fresh_input();
  // Later entries have gone further.
  size_t number = std::max(chance() % entries_.size(), chance() % entries_.size());
  if (!near_change_.empty() && !one_in(4)) number = near_change_[chance() % near_change_.size()];
  const Entry& entry = entries_[number];
  Input input = entry.input;
  input.seed = chance();
  do {
    if (entry.hints.empty() || one_in(3)) {
      scramble(input);
      continue;
    }
    const Hint* hint = nullptr;
    for (int tries = one_in(2) ? 6 : 1; tries > 0; --tries) {
      hint = &entry.hints[chance() % entry.hints.size()];
      if (hint->site != nullptr && counts(*hint->site) &&
          (!hint->site->conditional || !features_[feature(*hint->site, !hint->taken, 0, false)]))
        break;
    }
    follow(*hint, static_cast<int>(chance() % kWays), input);
  } while (one_in(3));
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
  Input::Slot* index = rest != nullptr && (main == nullptr || main->value < 4 || points != one_in(4)) ? rest : main;
  world.learn(index->asker, Role::kIndex);
  index->value = one_in(2) ? chance() % 4 : index->value & 0x0303030303030303 & (one_in(2) ? 0xff : ~0ULL);
  return true;
}

const Run& Explorer::run_first(Input& input) {
  bench_.world.begin(input);
  const Run& run = bench_.first.run(subject_, most_steps_, nullptr);
  steps_ += run.steps + kStepsToBegin + input.slots.size() / 4;
  if (run.ending == Ending::kLacking) lacking_ = run.last;
  return run;
}

Finding Explorer::run_second() {
  const Run& first = bench_.first.last_run();
  const uint32_t most = first.ending == Ending::kTooLong ? most_steps_ : 60 * first.steps + 2 * kUsualSteps;
  const Run& run = bench_.second.run(subject_, most, &first);
  steps_ += run.steps + kStepsToBegin;
  if (run.ending == Ending::kLacking) lacking_ = run.last;
  return compare_runs(bench_.pairing, bench_.world, subject_, {&bench_.first, &bench_.second});
}

/// Where callees are compared by themselves, only the function's own code is worth steering for.
bool Explorer::counts(const Site& site) const {
  return bench_.pairing.kinship() == Kinship::kSource || site.owner->is_shared ||
         site.owner == subject_.versions[0] || site.owner == subject_.versions[1];
}

bool Explorer::note_features(const Run& run, bool compared) {
  bool news = false;
  const auto note = [&](size_t one) {
    news |= !features_[one];
    features_[one] = true;
  };
  const Site* before = nullptr;
  for (const Site* site : run.sites) {
    const bool after_table = before != nullptr && before->flow == Instruction::Flow::kJump && before->target == 0;
    before = site;
    if ((!site->conditional && !after_table && !site->changed && site != run.sites[0]) || !counts(*site)) continue;
    for (const bool taken : {false, true}) {
      const uint32_t count = site->counts[taken ? 1 : 0];
      if (count == 0) continue;
      note(feature(*site, taken, 0, false));
      if (compared) note(feature(*site, taken, count, true));
    }
  }
  return news;
}

void Explorer::keep(const Input& input, bool with_second) {
  last_news_ = steps_;
  if (entries_.size() == kMostEntries) return;
  Entry entry{input, bench_.first.last_run().hints};
  if (with_second) std::ranges::copy(bench_.second.last_run().hints, std::back_inserter(entry.hints));
  std::vector<Origin> numbers{0};
  entry.input.slots.clear();
  for (size_t i = 0; i < input.slots.size(); ++i) {
    const bool stays = bench_.world.was_used(i + 1) && entry.input.slots.size() < kMostKeptSlots;
    if (stays) entry.input.slots.push_back(input.slots[i]);
    numbers.push_back(stays ? entry.input.slots.size() : 0);
  }
  const auto number = static_cast<uint32_t>(entries_.size());
  for (size_t i = 0; i < entry.hints.size(); ++i) {
    Hint& hint = entry.hints[i];
    for (Hint::Side& side : hint.sides) {
      side.origin = numbers[side.origin];
      side.other = numbers[side.other];
    }
    const bool is_open = hint.site == nullptr ? number < 2
                                              : counts(*hint.site) && !features_[feature(*hint.site, !hint.taken, 0, false)];
    for (uint8_t way = 0; is_open && way < kWays; ++way)
      plans_.push_back({number, static_cast<uint16_t>(i), way});
  }
  if (bench_.first.last_run().met_change) near_change_.push_back(number);
  entries_.push_back(std::move(entry));
}

void Explorer::try_input(Input input) {
  most_steps_ = steps_ > kRareSteps && one_in(64) ? kRareSteps : kUsualSteps;
  const Run* first = &run_first(input);
  for (int i = 0; i < kMostRepairs && !(first->is_complete() && first->doubted == nullptr); ++i) {
    if (!repair(first->repair, input)) break;
    first = &run_first(input);
  }
  // All up to its last call can still be compared, with the memory that the call would see.
  const bool has_ended = first->is_complete() || (first->ending == Ending::kTrapped && bench_.pairing.kinship() != Kinship::kIr);
  if (!has_ended && first->calls != 0 && bench_.pairing.kinship() != Kinship::kSource) {
    if (note_features(*first, false)) keep(input, false);
    input.last_call = first->calls;
    first = &run_first(input);
  }
  const bool is_worth = (has_ended && first->doubted == nullptr) || !first->events.empty();
  Finding finding{.reason = first->doubted != nullptr ? first->doubted : "no input was valid for it"};
  if (first->ending == Ending::kTooLong) finding.reason = "it takes too long";
  if (is_worth) finding = run_second();
  if (finding.kind == Finding::Kind::kDifferent) return report(std::move(input));
  const bool compared = finding.kind != Finding::Kind::kUnsure;
  bool news = note_features(*first, compared);
  const bool with_second = is_worth && bench_.pairing.kinship() == Kinship::kSource;
  if (with_second) news |= note_features(bench_.second.last_run(), compared);
  if (news || entries_.empty()) keep(input, with_second);
  if (!compared) {
    obstacle_ = finding.reason;
    return;
  }
  ++runs_;
  for (const Cpu* cpu : {&bench_.first, &bench_.second}) {
    for (Site* site : cpu->last_run().sites) site->covered = true;
  }
}

/// Sets what words it can to zero first, so that the rest are the ones that matter.
void Explorer::report(Input input) {
  const auto differs = [&](Input& one) {
    run_first(one);
    return run_second().kind == Finding::Kind::kDifferent;
  };
  for (size_t i = 0; i < std::min<size_t>(input.slots.size(), kMostShrinkingRuns); ++i) {
    Input simpler = input;
    if (std::exchange(simpler.slots[i].value, 0) != 0 && differs(simpler)) input = std::move(simpler);
  }
  run_first(input);
  const Finding finding = run_second();
  if (finding.kind != Finding::Kind::kDifferent) return;
  ++runs_;
  for (const Cpu* cpu : {&bench_.first, &bench_.second}) {
    for (Site* site : cpu->last_run().sites) site->covered = true;
  }
  difference_ = {Wording(bench_.pairing, bench_.world.spaces()).input(input), finding.deeds};
}

void Explorer::explore(uint64_t steps) {
  for (const uint64_t end = steps_ + steps; steps_ < end && !difference_;) try_input(next_input());
}

}  // namespace optswarm::emulator
