#pragma once

#include <string>

#include "client/results.h"

namespace optswarm {

/// choices.csv: a row for each function, with its scores and what the search chose for it.
std::string choices_csv(const JobResult& result);

}  // namespace optswarm
