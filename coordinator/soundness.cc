#include "coordinator/soundness.h"

#include <algorithm>
#include <cmath>

#include "system/error.h"

namespace optswarm {
namespace {

constexpr int64_t kLargestScore = int64_t{1} << 60;
/// Small enough that the sum over any module stays below kLargestScore.
constexpr int64_t kLargestFunctionScore = int64_t{1} << 40;
constexpr uint32_t kMostInModule = 1U << 28;
constexpr int kMostWindows = 1 << 16;
constexpr size_t kLongestRule = 1000;

void require(bool holds, std::string_view what) {
  if (!holds) fail("a worker sent a result with {}", what);
}

template <class List>
void check_indexes(const google::protobuf::RepeatedField<uint32_t>& indexes, const List& list) {
  for (const uint32_t index : indexes)
    require(std::cmp_less(index, list.size()), "an entry that is not in the catalog");
}

void check_score(int64_t score) {
  require(score >= -kLargestScore && score <= kLargestScore, "a score out of range");
}

void check_genome(const pb::Genome& genome, const pb::Catalog& catalog) {
  check_indexes(genome.actions(), catalog.actions());
  check_indexes(genome.attributes(), catalog.attributes());
}

void check_candidate(const pb::Candidate& candidate, const pb::Catalog& catalog) {
  const bool whole = candidate.function_scope();
  check_score(candidate.score());
  const pb::ModulePlan& plan = candidate.module();
  check_indexes(plan.head(), catalog.actions());
  check_indexes(plan.tail(), catalog.actions());
  check_indexes(plan.flags(), catalog.flags());
  check_indexes(plan.whole_module_flags(), catalog.flags());
  check_indexes(plan.speed_choices(), catalog.speed_choices());
  check_genome(plan.fallback(), catalog);
  require(!candidate.function_scope() || !catalog.tails().empty(), "a scope that was not offered");
  for (const pb::FunctionPlan& function : candidate.functions()) {
    check_genome(function.genome(), catalog);
    if (whole) check_indexes(function.callers(), candidate.functions());
    require(function.score() >= 0 && function.score() <= kLargestFunctionScore &&
                std::max(function.instructions(), function.calls()) <= kMostInModule,
            "a function's size out of range");
  }
}

}  // namespace

void check_sound(const pb::Prepared& prepared) {
  const pb::Catalog& catalog = prepared.catalog();
  const pb::Survey& survey = prepared.survey();
  check_score(survey.baseline());
  check_score(survey.outside());
  check_candidate(survey.earlier(), catalog);
  require(std::max({survey.build_ms(), survey.build_cpu_ms(), survey.check_ms(),
                    survey.run_us() / 1000}) <= kLongestMs,
          "a time out of range");
  require(std::cmp_less_equal(catalog.space(), catalog.actions_size()),
          "an action space larger than its catalog");
  require(!survey.has_function_scope() || (!catalog.heads().empty() && !catalog.tails().empty() &&
                                           catalog.function_seeds_size() >= catalog.heads_size()),
          "a function scope without starting points");
  for (const pb::CallEdge& edge : survey.calls())
    require(edge.sites() <= kMostInModule, "a count of calls out of range");
  for (const pb::SpeedChoice& choice : catalog.speed_choices())
    require(std::abs(choice.hope()) <= 1 && choice.spread() > 0 && choice.spread() <= 1,
            "a guess out of range");
  check_indexes(catalog.baseline().actions(), catalog.actions());
  check_indexes(catalog.baseline_steps().actions(), catalog.actions());
  check_indexes(catalog.nudges(), catalog.actions());
  for (const auto* list : {&catalog.heads(), &catalog.function_seeds(), &catalog.moves(),
                           &catalog.cleanups(), &catalog.tails()}) {
    for (const pb::Sequence& sequence : *list) {
      check_indexes(sequence.actions(), catalog.actions());
      require(std::isfinite(sequence.weight()), "a weight that is no number");
    }
  }
}

void check_sound(const pb::LeaseResult& result, const pb::Catalog& catalog) {
  require(result.busy_us() / 1000 <= kLongestMs, "a time out of range");
  check_score(result.verdict().build().score());
  for (const pb::Outcome& outcome : result.outcomes()) {
    check_candidate(outcome.best(), catalog);
    require(outcome.busy_us() / 1000 <= kLongestMs, "a time out of range");
    const pb::Mining& mining = outcome.mining();
    require(std::max(mining.waiting_size(), mining.harvested_size()) <= kMostWindows &&
                std::ranges::all_of(mining.rules(),
                                    [](const std::string& rule) {
                                      return rule.size() <= kLongestRule &&
                                             rule.find('\n') == std::string::npos;
                                    }),
            "rules out of range");
    for (const pb::Placing& placing : outcome.placings())
      require(std::abs(placing.gain()) <= 100 && placing.error() >= 0 && placing.error() <= 100,
              "a timing out of range");
    for (const pb::Edit& edit : outcome.edits()) {
      check_indexes(edit.insert(), catalog.actions());
      check_indexes(edit.toggle_attributes(), catalog.attributes());
    }
  }
}

void check_slice(const pb::Outcome& outcome, int64_t functions) {
  require(outcome.has_crash() || outcome.best().functions_size() == functions,
          "other functions than it was given");
}

}  // namespace optswarm
