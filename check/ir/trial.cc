#include "check/ir/trial.h"

namespace optswarm::check {
namespace {

/// What a run costs before its first instruction, and for each generated value.
constexpr uint64_t kRunOverhead = 60;
constexpr uint64_t kDrawOverhead = 4;
/// Changes of the cuts for one input, after which it is dropped.
constexpr int kMostRetries = 8;
/// Callees entered, one within another, in a search for what the second version has inlined.
constexpr int kDeepestInlining = 6;
/// Inputs tried for a way through such a callee.
constexpr uint8_t kWaysThrough = 4;

/// Returns how it ends.
Stop run_second(Machine& changed, Machine& original, const Counterpart& root) {
  try {
    try {
      changed.enter(root);
      if (!changed.has_thrown()) changed.outside.match_final_memory(original.memory);
    } catch (const Stop& stop) {
      if (stop.why == Stop::kUndefined)
        changed.outside.part("comes to code that it takes for unreachable");
      if (stop.why == Stop::kOutOfFuel) changed.outside.part("goes on without end");
      return stop;
    }
  } catch (const Stop& stop) {
    return stop;
  }
  return {Stop::kEnded};
}

/// The cut call at which the versions part, or null.
const Event* cut_at_difference(const Trial& trial) {
  const Event& event = trial.trace.events[trial.parted_at];
  return event.cut.callee != nullptr ? &event : nullptr;
}

/// Passes may know which numbers an internal variable can hold, and so which a caller can pass on.
bool has_made_up_variable(const Trial& trial, const Layout& layout) {
  return llvm::any_of(trial.draws, [&](const Draw& draw) {
    const Global* global = layout.at(draw.address);
    return global != nullptr && global->internal && global->in(0).getValueType()->isIntegerTy();
  });
}

}  // namespace

Trial try_input(Pairing& pairing, const Counterpart& root, const Cuts& cuts, const Input& input,
                uint64_t fuel, const Interest& interest) {
  Trial trial;
  Code& code = pairing.code;
  World world(code.layout, input, code.dictionary_of(*root.first, *root.second));
  world.make_room();
  Trace& trace = trial.trace;
  const Stage stage{pairing, cuts, world, trace, trial.path};
  Machine original(stage, 0, fuel);
  try {
    original.enter(root);
    trial.ended = true;
  } catch (const Stop& stop) {
    if (stop.why == Stop::kUnsupported) trial.unsupported = stop.detail;
    trial.out_of_fuel = stop.why == Stop::kOutOfFuel;
    trial.ended = stop.why == Stop::kEnded;
    trace.events.resize(trace.certain);
  }
  trial.steps = original.steps();
  trial.work = kRunOverhead + original.steps() + kDrawOverhead * world.draws.size();
  if (!trace.events.empty() && (!interest || interest(trial.path))) {
    Machine changed(stage, 1, 16 * original.steps() + 4 * fuel);
    const Stop end = run_second(changed, original, root);
    if (end.why == Stop::kUnsupported) {
      trial.unsupported = end.detail;
    } else {
      trial.result = end.why == Stop::kDiffers ? Trial::kDiffers : Trial::kSame;
    }
    trial.work += kRunOverhead + changed.steps();
    trial.difference = std::move(changed.outside.difference);
    trial.parted_at = changed.outside.parted_at;
    if (changed.outside.parted_in != nullptr)
      original.memory.assumed.insert(changed.outside.parted_in);
  }
  if (trial.result == Trial::kDiffers) {
    trial.input = world.describe_input();
    for (const Global* global : original.memory.assumed)
      trial.assumed.push_back(global->in(0).getName().str());
  }
  trial.has_read_sealed = world.has_read_sealed;
  trial.draws = std::move(world.draws);
  trial.tape = std::move(world.tape);
  return trial;
}

Trial Trials::attempt(const Cuts& cuts, const Input& input, uint64_t fuel,
                      const Interest& interest) {
  Trial trial = try_input(pairing_, root_, cuts, input, fuel, interest);
  work_ += trial.work;
  return trial;
}

Trial Trials::run(const Input& input, uint64_t fuel, const Interest& interest) {
  Trial trial = attempt(cuts_, input, fuel, interest);
  for (int changes = 0; trial.result == Trial::kDiffers; ++changes) {
    if (!open_foreseen(trial) && !change_signature(input, fuel) &&
        !open_inlined(trial, input, fuel) && !open_misaligned(trial))
      break;
    if (changes == kMostRetries || !root_.can_start()) {
      trial.result = Trial::kDropped;
    } else {
      trial = attempt(cuts_, input, fuel);
    }
  }
  if (trial.result == Trial::kSame) learn(trial);
  // Another signature may give the second version that argument.
  if (trial.has_read_sealed && root_.passed)
    std::ranges::rotate(root_.signatures, root_.signatures.begin() + 1);
  trial.work = std::exchange(work_, 0);
  return trial;
}

void Trials::learn(const Trial& trial) {
  const Trace& trace = trial.trace;
  for (const llvm::Function* callee : trace.entered) cuts_.add_callees(pairing_, *callee);
  size_t real_events = SIZE_MAX;
  for (const Match& match : trace.matches) {
    if (match.is_foreseen) real_events = std::min(real_events, match.event);
    if (!trial.ended) continue;
    matched_.insert(match.sites);
    matched_.insert(mix(trace.events[match.event].site, 0));
  }
  // All masks are for the signatures as they were during the run.
  llvm::SmallPtrSet<const Counterpart*, 4> narrowed;
  for (const Visit& visit : llvm::ArrayRef(trace.visits).take_front(trace.certain_visits)) {
    Counterpart& callee = *visit.arguments.callee;
    // After an answer that passes know better, an argument may be one that no caller passes.
    if (visit.events > real_events) {
      if (!callee.can_start()) open_foreseen(trial);
      continue;
    }
    if (visit.repeated || visit.fitting.value_or(0) == 0) continue;
    if (!callee.passed && !has_made_up_variable(trial, pairing_.code.layout))
      callee.passed = visit.passed;
    if (narrowed.insert(&callee).second) callee.narrow(*visit.fitting);
  }
}

bool Trials::is_kept(const Counterpart& callee, uint64_t sites) {
  return matched_.contains(sites) || cuts_.has_all_calls(pairing_, root_, callee);
}

bool Trials::open_foreseen(const Trial& trial) {
  bool opened = false;
  for (const Match& match : trial.trace.matches) {
    if (!match.is_foreseen) continue;
    cuts_.open(match.callee->first);
    cuts_.add_callees(pairing_, *match.callee->second);
    opened = true;
  }
  return opened;
}

bool Trials::change_signature(const Input& input, uint64_t fuel) {
  if (root_.signatures.size() == 1) return false;
  for (size_t left = root_.signatures.size(); left > 0; --left) {
    std::ranges::rotate(root_.signatures, root_.signatures.begin() + 1);
    if (left == 1) break;
    if (!root_.can_start()) return true;
    const Trial other = attempt(cuts_, input, fuel);
    if (other.result != Trial::kDiffers && !other.has_read_sealed) return true;
  }
  return false;
}

bool Trials::open_inlined(const Trial& trial, const Input& input, uint64_t fuel) {
  const Event* event = cut_at_difference(trial);
  if (event == nullptr) return false;
  const Counterpart& callee = *event->cut.callee;
  const std::vector<Match>& matches = trial.trace.matches;
  // Both call it, with other arguments or memory.
  if (!matches.empty() && matches.back().event == trial.parted_at) {
    if (callee.confirmed) return false;
    cuts_.open(callee.first);
    return true;
  }
  Input pinned = input;
  for (const Draw& draw : trial.draws) pinned.chosen[draw.key] = draw.value;
  Cuts wider = cuts_;
  std::vector<const llvm::Function*> entered{callee.first};
  wider.open_after(callee.first, trial.parted_at);
  bool explained = false;
  for (uint8_t way = 0; way < kWaysThrough && !explained;) {
    const Trial other = attempt(wider, pinned, 2 * fuel);
    if (other.result == Trial::kDiffers) {
      // If the second version has it inlined, it has to do as the first does now.
      const Event* inner = cut_at_difference(other);
      const bool is_open = inner != nullptr && entered.size() < kDeepestInlining;
      explained = llvm::any_of(other.trace.matches,
                               [&](const Match& match) { return match.event >= trial.parted_at; });
      if (!explained && !is_open) return false;
      if (explained) break;
      entered.push_back(inner->cut.callee->first);
      wider.open_after(entered.back(), other.parted_at);
    } else {
      explained = other.result == Trial::kSame && other.trace.events.size() > trial.parted_at;
      pinned.seed = mix(pinned.seed, way);
      pinned.flat = way < 2 ? std::optional(way) : std::nullopt;
      ++way;
    }
  }
  if (!explained && is_kept(callee, mix(event->site, 0))) return false;
  // One that lies deeper has its turn when the input is tried again.
  cuts_.open(callee.first);
  return true;
}

bool Trials::open_misaligned(const Trial& trial) {
  // Where one call is inlined, it can be matched with the second version's next.
  std::vector<const llvm::Function*> doubted;
  for (const Match& match : trial.trace.matches) {
    if (!llvm::is_contained(doubted, match.callee->first) && !is_kept(*match.callee, match.sites))
      doubted.push_back(match.callee->first);
  }
  for (const llvm::Function* callee : doubted) cuts_.open(callee);
  return !doubted.empty();
}

}  // namespace optswarm::check
