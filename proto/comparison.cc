#include "proto/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace optswarm {
namespace {

pb::FunctionComparison sum_of(const pb::Comparison& comparison) {
  pb::FunctionComparison all;
  for (const pb::FunctionComparison& function : comparison.functions()) {
    all.set_blocks(all.blocks() + function.blocks());
    all.set_blocks_run(all.blocks_run() + function.blocks_run());
    all.set_bytes(all.bytes() + function.bytes());
  }
  return all;
}

/// Rounded down, so that 100 means all.
uint64_t percent_run(const pb::Comparison& comparison) {
  const pb::FunctionComparison all = sum_of(comparison);
  return all.blocks() == 0 ? 0 : uint64_t{100} * all.blocks_run() / all.blocks();
}

}  // namespace

double coverage_of(const pb::FunctionComparison& function) {
  return function.blocks() == 0 ? 0
                                : static_cast<double>(function.blocks_run()) / function.blocks();
}

double coverage_of(const pb::Comparison& comparison) { return coverage_of(sum_of(comparison)); }

const pb::FunctionComparison* first_difference(const pb::Comparison& comparison) {
  const auto found =
      std::ranges::find(comparison.functions(), "differs", &pb::FunctionComparison::verdict);
  return found != comparison.functions().end() ? &*found : nullptr;
}

std::string describe_difference(const pb::FunctionComparison& function) {
  return fmt::format("  given:  {}\n  before: it {}\n  after:  it {}",
                     function.input().empty() ? "no input" : function.input(), function.first(),
                     function.second());
}

std::string summary_of(const pb::Comparison& comparison) {
  const auto count = [&](const char* verdict) {
    return std::ranges::count(comparison.functions(), verdict, &pb::FunctionComparison::verdict);
  };
  return fmt::format("functions: {} same, {} different, {} unknown; blocks run: {}%", count("same"),
                     count("differs"), count("unknown"), percent_run(comparison));
}

Extent extent_of(const pb::Comparison& comparison) {
  const auto count = [&](const char* verdict) {
    return std::ranges::count(comparison.functions(), verdict, &pb::FunctionComparison::verdict);
  };
  const uint64_t percent = percent_run(comparison);
  if (percent == 0 || count("unknown") == comparison.functions_size()) {
    return {.rest = fmt::format("the IR, of which {} could be run and compared ({})",
                                sum_of(comparison).blocks_run() == 0 ? "nothing" : "too little",
                                summary_of(comparison))};
  }
  if (percent < 100) {
    return {.any = true,
            .limit = fmt::format(", in the {}% of its blocks that ran", percent),
            .rest = fmt::format("the other {}% of the IR's blocks", 100 - percent)};
  }
  if (count("unknown") == 0) return {.any = true};
  return {.any = true,
          .limit = ", in the functions that could be judged",
          .rest = "the functions that are unknown"};
}

std::string comparison_json(const pb::Comparison& comparison) {
  using Json = nlohmann::ordered_json;
  Json functions = Json::array();
  for (const pb::FunctionComparison& function : comparison.functions()) {
    Json entry{{"name", function.name()},
               {"verdict", function.verdict()},
               {"coverage", coverage_of(function)},
               {"runs", function.runs()}};
    if (function.verdict() == "unknown") entry["reason"] = function.reason();
    if (function.verdict() == "differs")
      entry.update({{"input", function.input()},
                    {"first", function.first()},
                    {"second", function.second()}});
    functions.push_back(std::move(entry));
  }
  return Json{{"functions", functions},
              {"coverage", coverage_of(comparison)},
              {"covers_code_generator", sum_of(comparison).bytes() != 0}}
      .dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace optswarm
