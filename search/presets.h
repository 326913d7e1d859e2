#pragma once

#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The plan that a search at function scope starts from. `seed` picks one of the catalog's heads.
pb::ModulePlan preset_plan(const pb::Catalog& catalog, int seed);

}  // namespace optswarm
