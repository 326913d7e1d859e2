#pragma once

// What commands print on standard output.

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "client/results.h"

namespace optswarm {

/// Warns of failed programs and of crashes, and prints the table or the JSON document.
void print_result(const JobResult& result, bool json, double seconds);

/// The first row is the header. Columns after the first `text_columns` are aligned right.
void print_table(const std::vector<std::vector<std::string>>& rows, size_t text_columns);

void print_json(const nlohmann::ordered_json& document);

}  // namespace optswarm
