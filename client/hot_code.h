#pragma once

#include "client/inputs.h"

namespace optswarm {

/// For --max-slowdown: runs each loaded input with counters, fences off the functions in which it
/// spends its time, and loads it again. An input without a profile stays as it is, with a note.
void spare_hot_functions(std::vector<Input>& inputs, const pb::SearchOptions& options,
                         const SlotOptions& slots);

}  // namespace optswarm
