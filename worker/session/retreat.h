// What to do with a function that breaks a guard, as by a larger frame.
#pragma once

#include "worker/session/function_lab.h"

namespace optswarm {

/// The function's score with this genome; kPenalty or more if it breaks a guard.
int64_t evaluate(FunctionLab& lab, const std::string& function, const pb::Genome& genome);

/// Gives it no attributes, or no passes, or else one other attribute.
void retreat(FunctionLab& lab, pb::FunctionPlan& function, const pb::Catalog& catalog);

}  // namespace optswarm
