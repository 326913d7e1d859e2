// Carries out the steps of compiler/choices/wasm_steps.h on a linked module, before it ships.
#pragma once

#include "proto/program.pb.h"
#include "proto/recipe.pb.h"
#include "proto/search.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Changes the linked file of `build` by the steps that `recipe` names, and notes what is proved of
/// them. Steps that this link may not have are left out, and noted as overruled. Throws Error if
/// wasm-opt fails or finds the module invalid, or if an import or an export has changed.
void rewrite_wasm(const pb::Program& program, const pb::Recipe& recipe, pb::Build& build);

/// Runs the presets among the catalog's steps on the stock link's file. Takes the steps that cannot
/// work for this link out of the catalog, and says why in the survey. `baseline` is a recipe
/// without steps.
void try_wasm_steps(const pb::Program& program, const pb::Recipe& baseline, pb::Catalog& catalog,
                    pb::Survey& survey);

}  // namespace optswarm
