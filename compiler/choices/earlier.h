#pragma once

#include <optional>

#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// A function-scope recipe in a catalog's terms, for a new search to start from. What the catalog
/// does not offer is left out. Nothing if it has no function scope.
std::optional<pb::Candidate> candidate_of(const pb::Recipe& recipe, const pb::Catalog& catalog);

}  // namespace optswarm
