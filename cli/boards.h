// What a search says of its memory, and of several links as one table.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "client/results.h"

namespace optswarm {

/// Holds each link to `bytes` as well as to its memory region: see ProgramResult.headroom.
void hold_each_to(uint64_t bytes, JobResult& result);

/// Whether the job has several links, or one that --budget-each limits, and so gets a table of
/// boards.
bool has_boards(const JobResult& result);

/// The links with their headroom, the least first.
void print_boards(const JobResult& result);

/// One line on what came from the memory, if the job had one.
void print_memory_use(const JobResult& result);

/// Adds "headroom" and "memory" to a program's entry in --json, where it has them.
void add_board(const ProgramResult& program, nlohmann::ordered_json& json);

}  // namespace optswarm
