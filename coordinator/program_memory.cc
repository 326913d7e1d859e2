#include "coordinator/program_memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "proto/digest.h"
#include "search/function_rounds.h"
#include "search/mining.h"
#include "search/presets.h"
#include "search/scores.h"

namespace optswarm {
namespace {

using Known = pb::FunctionScopeState::Function;

/// Of each kind. Programs that share half of their functions then meet 255 times in 256.
constexpr uint64_t kSignposts = 8;
/// Bounds on what an entry may claim, so that a false one cannot keep a function from its trials.
constexpr uint32_t kMostTrials = 1 << 16;
constexpr uint32_t kMostCursor = 1 << 20;
constexpr int kMostWaiting = 4;

template <class... Parts>
uint64_t key_of(uint64_t seed, const Parts&... parts) {
  return hash_of((fmt::format("{}\n", parts) + ...), seed);
}

template <class Message>
std::optional<Message> read(Memory& memory, uint64_t key, uint64_t snapshot) {
  Message message;
  const std::optional<std::string> value = memory.find(key, snapshot);
  if (!value || !message.ParseFromString(*value)) return std::nullopt;
  return message;
}

pb::MemoryEntry entry_of(uint64_t key, std::string value, int64_t rank = 0) {
  pb::MemoryEntry entry;
  entry.set_key(key);
  entry.set_rank(rank);
  entry.set_value(std::move(value));
  return entry;
}

/// By score, and then by trials in steps of a fifth, so that not every round rewrites an entry.
int64_t rank_of(const pb::RememberedFunction& function) {
  return 256 * std::clamp<int64_t>(function.score(), 0, kPenalty) -
         std::llround(4 * std::log2(1.0 + function.trials()));
}

uint64_t name_key(const std::string& name) { return key_of(0, "known", name); }

uint64_t rules_key(const Brief& brief) { return key_of(0, "rules", brief.survey.target()); }

void copy_cursors(const pb::FunctionScopeState& from, pb::FunctionScopeState& to) {
  to.set_flag_cursor(from.flag_cursor() % kMostCursor);
  to.set_head_cursor(from.head_cursor() % kMostCursor);
  to.set_tail_cursor(from.tail_cursor() % kMostCursor);
}

/// Has a genome wait for its trial, unless it is the function's own, or was the last to wait.
bool offer(pb::Genome genome, const pb::FunctionPlan& function, Known& known) {
  const std::string bytes = genome.SerializeAsString();
  const uint64_t hash = hash_of(bytes, function.start_hash());
  if (bytes == function.genome().SerializeAsString() || hash == known.recalled() ||
      known.genomes_size() >= kMostWaiting)
    return false;
  known.set_recalled(hash);
  *known.add_genomes() = std::move(genome);
  return true;
}

}  // namespace

double likeness(const Sources& one, const Sources& other) {
  double shared = 0;
  size_t all = other.size();
  for (const auto& [name, digest] : one) {
    if (const auto twin = other.find(name); twin != other.end()) {
      shared += twin->second == digest ? 1 : 0.5;
    } else {
      ++all;
    }
  }
  return shared / static_cast<double>(std::max<size_t>(all, 1));
}

ProgramMemory::ProgramMemory(Memory& memory, uint64_t snapshot, const Brief& brief,
                             const std::string& compiler)
    : memory_(memory), snapshot_(snapshot), brief_(brief), ids_(brief) {
  const pb::SearchOptions& options = brief.options;
  const std::set<std::string> without(options.without().begin(), options.without().end());
  family_ = key_of(0, brief.survey.target(), options.objective(), brief.survey.sections().empty(),
                   fmt::format("{}", fmt::join(without, " ")));
  compiler_ = key_of(family_, compiler, release(), kProtocolVersion,
                     fmt::format("{}", fmt::join(brief.survey.llc_flags(), " ")));
  setting_ = key_of(compiler_, canonical_bytes(ids_.to_ids(preset_plan(brief.catalog, 0))),
                    canonical_bytes(options.shipping()));
}

bool ProgramMemory::knows(Memory& memory, uint64_t snapshot, const std::string& name) {
  return memory.find(name_key(name), snapshot).has_value();
}

uint64_t ProgramMemory::exact_key(const pb::ModulePlan& plan, uint64_t start_hash) const {
  uint64_t flags = 0;
  for (const uint32_t flag : plan.flags())
    flags += hash_of(brief_.catalog.flags(static_cast<int>(flag)).text());
  return key_of(compiler_, "exact", flags, start_hash);
}

std::vector<uint64_t> ProgramMemory::near_keys(const std::string& function) const {
  std::vector<uint64_t> keys;
  const Sources& sources = brief_.survey.sources();
  if (const auto source = sources.find(function); source != sources.end())
    keys.push_back(key_of(family_, "source", source->second));
  keys.push_back(key_of(family_, "name", function));
  return keys;
}

uint64_t ProgramMemory::program_key() const {
  uint64_t sum = 0;
  for (const auto& [name, digest] : brief_.survey.sources()) sum += hash_of(name, digest);
  // With other fences, data or libraries, the same sources have scores that do not compare.
  return key_of(setting_, "program", sum, brief_.survey.baseline(), brief_.survey.kept_size());
}

std::vector<uint64_t> ProgramMemory::signposts(const std::string& name) const {
  std::vector<uint64_t> keys{key_of(setting_, "program's name", name),
                             key_of(family_, "program's name", name)};
  for (uint64_t seed = 0; seed < kSignposts; ++seed) {
    uint64_t by_source = UINT64_MAX;
    uint64_t by_name = UINT64_MAX;
    for (const auto& [function, digest] : brief_.survey.sources()) {
      by_source = std::min(by_source, hash_of(function, digest + seed));
      by_name = std::min(by_name, hash_of(function, seed));
    }
    keys.push_back(key_of(setting_, "least source", by_source));
    keys.push_back(key_of(family_, "least name", by_name));
  }
  return keys;
}

int64_t ProgramMemory::own_baseline() const {
  return std::max<int64_t>(brief_.survey.baseline() - brief_.survey.outside(), 1);
}

std::optional<ProgramMemory::Start> ProgramMemory::nearest(const std::string& name) const {
  if (const auto same = read<pb::RememberedProgram>(memory_, program_key(), snapshot_))
    return start_from(*same);
  std::set<uint64_t> keys;
  for (const uint64_t signpost : signposts(name)) {
    if (const auto key = memory_.find(signpost, snapshot_))
      keys.insert(std::strtoull(key->c_str(), nullptr, 10));
  }
  std::optional<pb::RememberedProgram> best;
  double most = 0;
  for (const uint64_t key : keys) {
    auto program = read<pb::RememberedProgram>(memory_, key, snapshot_);
    const double like = program ? likeness(program->sources(), brief_.survey.sources()) : 0;
    if (like < kLeastLikeness) continue;
    // About the share of this program that its choices would save.
    const double saved = 1 - static_cast<double>(program->score()) /
                                 static_cast<double>(std::max<int64_t>(program->baseline(), 1));
    const double merit =
        like * std::clamp(saved, 0.01, 1.0) * (program->setting() == setting_ ? 1 : 0.5);
    if (merit <= most) continue;
    most = merit;
    best = std::move(program);
  }
  return best ? std::optional(start_from(*best)) : std::nullopt;
}

ProgramMemory::Start ProgramMemory::start_from(const pb::RememberedProgram& program) const {
  Start start{.program = program.name(), .candidate = {}, .scope = {}};
  start.candidate.set_function_scope(true);
  *start.candidate.mutable_rules() = program.best().rules();
  pb::ModulePlan& plan = *start.candidate.mutable_module();
  plan = ids_.to_indexes(program.best().module());
  for (const pb::FunctionPlan& remembered : program.best().functions()) {
    // With no hash, a survey has to measure it.
    pb::FunctionPlan& function = *start.candidate.add_functions();
    function.set_name(remembered.name());
    function.set_instructions(remembered.instructions());
    *function.mutable_genome() = ids_.to_indexes(remembered.genome());
  }
  if (program.setting() != setting_) {
    // A survey does not measure the ending, so it would not show one that is out of date.
    const pb::ModulePlan preset = preset_plan(brief_.catalog, 0);
    *plan.mutable_tail() = preset.tail();
    *plan.mutable_whole_module_flags() = preset.whole_module_flags();
    return start;
  }
  copy_cursors(program.scope(), start.scope);
  const double share = static_cast<double>(program.preset_score()) /
                       static_cast<double>(std::max<int64_t>(program.baseline(), 1));
  start.preset_score =
      std::llround(std::clamp(share, 0.0, 2.0) * static_cast<double>(own_baseline()));
  return start;
}

pb::MemoryUse ProgramMemory::catch_up(pb::StrategyState& state) const {
  pb::MemoryUse use;
  pb::FunctionScopeState& scope = *state.mutable_function_scope();
  bool offered = false;
  for (const pb::FunctionPlan& function : state.incumbent().functions()) {
    Known& known = (*scope.mutable_functions())[function.name()];
    if (const auto exact = read<pb::RememberedFunction>(
            memory_, exact_key(state.incumbent().module(), function.start_hash()), snapshot_)) {
      use.set_exact(use.exact() + 1);
      if (exact->score() < function.score())
        offered |= offer(ids_.to_indexes(exact->genome()), function, known);
      count_trials(function, std::min(exact->trials(), kMostTrials), known);
      known.set_seeds_tried(
          std::max(known.seeds_tried(), std::min(exact->seeds_tried(), kMostTrials)));
      continue;
    }
    // After trials of its own, a genome for other code is unlikely to be better.
    if (known.yield().work() > 0) continue;
    std::optional<pb::RememberedFunction> near;
    for (const uint64_t key : near_keys(function.name())) {
      if (!near) near = read<pb::RememberedFunction>(memory_, key, snapshot_);
    }
    if (near) offered |= offer(ids_.to_indexes(near->genome()), function, known);
    near ? use.set_near(use.near() + 1) : use.set_missed(use.missed() + 1);
  }
  if (offered) scope.set_catches_up(true);
  return use;
}

std::optional<pb::MemoryEntry> ProgramMemory::exact_entry(const pb::ModulePlan& plan,
                                                          const pb::FunctionPlan& function,
                                                          const pb::FunctionScopeState& scope,
                                                          bool only_news) const {
  const uint64_t key = exact_key(plan, function.start_hash());
  const auto held = read<pb::RememberedFunction>(memory_, key, Memory::kLatest);
  pb::RememberedFunction entry = held.value_or(pb::RememberedFunction());
  if (!held || function.score() <= held->score()) {
    *entry.mutable_genome() = ids_.to_ids(function.genome());
    entry.set_score(function.score());
  }
  if (const auto known = scope.functions().find(function.name());
      known != scope.functions().end()) {
    const double trials = known->second.yield().work() / trial_work(function);
    entry.set_trials(std::max<uint32_t>(entry.trials(), std::min<double>(trials, kMostTrials)));
    entry.set_seeds_tried(std::max(entry.seeds_tried(), known->second.seeds_tried()));
  }
  if (only_news && (held ? rank_of(*held) <= rank_of(entry) : entry.trials() == 0))
    return std::nullopt;
  return entry_of(key, entry.SerializeAsString(), rank_of(entry));
}

void ProgramMemory::add_progress(const pb::StrategyState& state) const {
  std::vector<pb::MemoryEntry> entries;
  for (const pb::FunctionPlan& function : state.incumbent().functions()) {
    if (function.score() >= kPenalty) continue;
    if (auto entry = exact_entry(state.incumbent().module(), function, state.function_scope(),
                                 /*only_news=*/true))
      entries.push_back(std::move(*entry));
  }
  memory_.add(entries);
}

void ProgramMemory::offer_rules(pb::Mining& mining) const {
  if (auto held = read<pb::Mining>(memory_, rules_key(brief_), snapshot_))
    mining.mutable_offered()->Swap(held->mutable_rules());
}

void ProgramMemory::add_rules(const pb::Mining& mining) const {
  if (mining.rules().empty()) return;
  pb::Mining all;
  *all.mutable_rules() = mining.rules();
  if (const auto held = read<pb::Mining>(memory_, rules_key(brief_), Memory::kLatest))
    optswarm::add_rules(held->rules(), *all.mutable_rules());
  memory_.add({entry_of(rules_key(brief_), all.SerializeAsString(), -all.rules_size())});
}

void ProgramMemory::add_result(const std::string& name, const pb::Candidate& best,
                               const pb::FunctionScopeState& scope, std::optional<int64_t> checked,
                               const std::set<std::string>& faulty) const {
  std::vector<pb::MemoryEntry> entries;
  pb::RememberedProgram program;
  for (const pb::FunctionPlan& function : best.functions()) {
    program.set_score(program.score() + function.score() % kPenalty);
    if (function.score() >= kPenalty || faulty.contains(function.name())) continue;
    entries.push_back(exact_entry(best.module(), function, scope, /*only_news=*/false).value());
    pb::RememberedFunction near;
    *near.mutable_genome() = ids_.to_ids(function.genome());
    for (const uint64_t key : near_keys(function.name()))
      entries.push_back(entry_of(key, near.SerializeAsString()));
    pb::FunctionPlan& kept = *program.mutable_best()->add_functions();
    kept.set_name(function.name());
    kept.set_instructions(function.instructions());
    *kept.mutable_genome() = near.genome();
  }
  program.set_name(name);
  *program.mutable_best()->mutable_module() = ids_.to_ids(best.module());
  *program.mutable_best()->mutable_rules() = best.rules();
  *program.mutable_sources() = brief_.survey.sources();
  program.set_setting(setting_);
  program.set_baseline(own_baseline());
  program.set_preset_score(scope.preset_score());
  copy_cursors(scope, *program.mutable_scope());
  // Last, since it is worth the most, and a full memory drops the earlier ones first.
  const uint64_t key = program_key();
  entries.push_back(entry_of(key, canonical_bytes(program), checked.value_or(INT64_MAX)));
  for (const uint64_t signpost : signposts(name))
    entries.push_back(entry_of(signpost, std::to_string(key)));
  entries.push_back(entry_of(name_key(name), name));
  memory_.add(entries);
}

}  // namespace optswarm
