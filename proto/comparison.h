// What a behaviour check found, for people and for programs.
#pragma once

#include <string>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The share of blocks run.
double coverage_of(const pb::FunctionComparison& function);
double coverage_of(const pb::Comparison& comparison);

/// The first function that differs, or null.
const pb::FunctionComparison* first_difference(const pb::Comparison& comparison);

/// The input and both outcomes, on three lines.
std::string describe_difference(const pb::FunctionComparison& function);

/// Such as "functions: 12 same, 0 different, 1 unknown; blocks run: 93%".
std::string summary_of(const pb::Comparison& comparison);

/// How far a claim about behaviour may go.
struct Extent {
  /// Whether enough ran for any.
  bool any = false;
  /// Such as ", in the 93% of its blocks that ran". Both are empty if all ran.
  std::string limit{};
  /// What has to be named as not checked.
  std::string rest{};
};
Extent extent_of(const pb::Comparison& comparison);

/// The document of `optswarm compare --json`.
std::string comparison_json(const pb::Comparison& comparison);

}  // namespace optswarm
