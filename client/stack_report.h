// The worst-case stack, in words, in rows and in JSON.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

using Demangle = std::function<std::string(const std::string&)>;

/// A header, and a row for each entry. The first three columns are text. `demangle` may be empty.
std::vector<std::vector<std::string>> stack_rows(const std::vector<pb::EntryStack>& entries,
                                                 const Demangle& demangle = {});

/// One sentence on the file's entry and on its deepest handler; empty if there is neither.
std::string stack_sentence(const std::vector<pb::EntryStack>& entries);

nlohmann::ordered_json stack_json(const std::vector<pb::EntryStack>& entries);

}  // namespace optswarm
