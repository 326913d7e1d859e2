#include "check/emulator/explorer.h"

#include <algorithm>

#include "check/emulator/wording.h"

namespace optswarm::emulator {
namespace {

using Ending = Run::Ending;
using Role = World::Role;

// These only bound the cost of one input and the memory of one function.
constexpr int kMostRepairs = 8;
constexpr size_t kMostEntries = 2'000;
constexpr size_t kMostKeptSlots = 1'000;
constexpr int kMostShrinkingRuns = 400;
/// What a run costs beside its instructions, in those.
constexpr uint64_t kStepsToBegin = 30;

}  // namespace

size_t Explorer::feature(const Site& site, bool taken, uint32_t count, bool compared) {
  const uint64_t kind =
      std::min<uint32_t>(std::bit_width(count), 4) << 2 | (taken ? 2 : 0) | (compared ? 1 : 0);
  return mix(site.address ^ uint64_t{site.encoding} << 32, kind) & 0xffff;
}

Explorer::Explorer(Bench& bench, Subject subject)
    : bench_(bench), subject_(std::move(subject)), aim_(bench.pairing, *subject_.versions[0]) {
  for (const char letter : subject_.name) seed_ = mix(seed_, static_cast<uint8_t>(letter));
}

const Run& Explorer::run_first(Input& input) {
  bench_.world.begin(input);
  const Run& run = bench_.first.run(subject_, input.most_steps, nullptr);
  if (run.ending == Ending::kTooLong && input.most_steps > kUsualSteps) long_steps_ += run.steps;
  steps_ += run.steps + kStepsToBegin + input.slots.size() / 4;
  if (run.ending == Ending::kLacking) lacking_ = run.last;
  return run;
}

Finding Explorer::run_second() {
  const Run& first = bench_.first.last_run();
  const uint32_t most =
      first.ending == Ending::kTooLong ? first.steps : 60 * first.steps + 2 * kUsualSteps;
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
    const bool after_table =
        before != nullptr && before->flow == Instruction::Flow::kJump && before->target == 0;
    before = site;
    if ((!site->conditional && !after_table && !site->changed && site != run.sites[0]) ||
        !counts(*site))
      continue;
    for (const bool taken : {false, true}) {
      const uint32_t count = site->counts[taken ? 1 : 0];
      if (count == 0) continue;
      note(feature(*site, taken, 0, false));
      if (compared) note(feature(*site, taken, count, true));
    }
  }
  return news;
}

void Explorer::keep(const Input& input, bool compared, bool with_second) {
  last_news_ = steps_;
  if (entries_.size() == kMostEntries) return;
  Entry entry{input, bench_.first.last_run().hints};
  if (with_second)
    std::ranges::copy(bench_.second.last_run().hints, std::back_inserter(entry.hints));
  if (aim_.exists()) {
    int least = Aim::kFar;
    for (const Site* site : bench_.first.last_run().sites)
      least = std::min(least, aim_.from(site->address));
    entry.distance = 2 * least + (compared ? 0 : 1);
  }
  const auto number = static_cast<uint32_t>(entries_.size());
  if (!nearest_.empty() && entry.distance < entries_[nearest_[0]].distance) nearest_.clear();
  if (nearest_.empty() || entry.distance == entries_[nearest_[0]].distance)
    nearest_.push_back(number);
  std::vector<Origin> numbers{0};
  entry.input.slots.clear();
  for (size_t i = 0; i < input.slots.size(); ++i) {
    const bool stays = bench_.world.was_used(i + 1) && entry.input.slots.size() < kMostKeptSlots;
    if (stays) entry.input.slots.push_back(input.slots[i]);
    numbers.push_back(stays ? entry.input.slots.size() : 0);
  }
  for (size_t i = 0; i < entry.hints.size(); ++i) {
    Hint& hint = entry.hints[i];
    for (Hint::Side& side : hint.sides) {
      side.origin = numbers[side.origin];
      side.other = numbers[side.other];
    }
    if (hint.site == nullptr ? number >= 2 : !is_open(hint)) continue;
    const bool leads_on = distance_of_other_way(hint) < entry.distance / 2;
    for (uint8_t way = 0; way < kWays; ++way)
      plans_.insert(leads_on ? plans_.begin() : plans_.end(),
                    {number, static_cast<uint16_t>(i), way});
  }
  entries_.push_back(std::move(entry));
}

void Explorer::try_input(Input input) {
  const Run* first = &run_first(input);
  for (int i = 0; i < kMostRepairs && !(first->is_complete() && first->doubted == nullptr); ++i) {
    // A run that has gone somewhere new is worth having, though a repair may lead away from there.
    if (aim_.exists() && note_features(*first, false)) keep(input, false, false);
    if (!repair(first->repair, input) &&
        (first->ending != Ending::kTooLong || !shorten(*first, input)))
      break;
    first = &run_first(input);
  }
  // All up to its last call can still be compared, with the memory that the call would see.
  const bool has_ended = first->is_complete() || (first->ending == Ending::kTrapped &&
                                                  bench_.pairing.kinship() != Kinship::kIr);
  if (!has_ended && first->calls != 0 && bench_.pairing.kinship() != Kinship::kSource) {
    if (note_features(*first, false)) keep(input, false, false);
    input.last_call = first->calls;
    first = &run_first(input);
  }
  const bool is_worth = (has_ended && first->doubted == nullptr) || !first->events.empty();
  Finding finding{.reason =
                      first->doubted != nullptr ? first->doubted : "no input was valid for it"};
  if (first->ending == Ending::kTooLong) finding.reason = "it takes too long";
  if (is_worth) finding = run_second();
  if (finding.kind == Finding::Kind::kDifferent) return report(std::move(input));
  const bool compared = finding.kind != Finding::Kind::kUnsure;
  bool news = note_features(*first, compared);
  const bool with_second = is_worth && bench_.pairing.kinship() == Kinship::kSource;
  if (with_second) news |= note_features(bench_.second.last_run(), compared);
  if (news || entries_.empty()) keep(input, compared, with_second);
  if (!compared) {
    obstacle_ = finding.reason;
    return;
  }
  ++runs_;
  for (const Cpu* cpu : {&bench_.first, &bench_.second}) {
    for (Site* site : cpu->last_run().sites) site->covered = true;
  }
}

bool Explorer::differs(Input& input) {
  run_first(input);
  return run_second().kind == Finding::Kind::kDifferent;
}

/// Brings each argument within what its use admits. Returns whether the difference survives that.
bool Explorer::tame(Input& input) {
  const int width = word_bits(bench_.pairing.isa());
  const std::array habits{bench_.first.last_run().habits, bench_.second.last_run().habits};
  for (size_t i = 0; i < input.slots.size(); ++i) {
    const Input::Slot slot = input.slots[i];
    const auto source = static_cast<Source>(slot.key >> 60);
    const auto is_admitted = [&](const Habits& one) {
      return one.admits(i + 1, signed_of(slot.value, width));
    };
    if (source == Source::kMemory || source == Source::kDevice ||
        bench_.world.role_of(slot.asker) == Role::kPointer ||
        std::ranges::any_of(habits, is_admitted))
      continue;
    const auto serves = [&](uint64_t value) {
      Input tamer = input;
      tamer.slots[i].value = value;
      if (!differs(tamer)) return false;
      input = std::move(tamer);
      return true;
    };
    if (serves(0) || serves(slot.value & 0x7f) || serves(1)) continue;
    if (doubtful_input_.empty())
      doubtful_input_ = Wording(bench_.pairing, bench_.world.spaces()).input({.slots = {slot}});
    return false;
  }
  return true;
}

/// Sets what words it can to zero first, so that the rest are the ones that matter.
void Explorer::report(Input input) {
  if (bench_.pairing.kinship() == Kinship::kSource && !tame(input)) return;
  for (size_t i = 0; i < std::min<size_t>(input.slots.size(), kMostShrinkingRuns); ++i) {
    Input simpler = input;
    if (std::exchange(simpler.slots[i].value, 0) != 0 && differs(simpler))
      input = std::move(simpler);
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
