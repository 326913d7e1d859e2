// An order of functions that compresses well: gzip finds a repeat only within 32 KB, and spends
// fewer bits on a near one.
#pragma once

#include <vector>

#include "check/wasm/module.h"

namespace optswarm::wasm {

/// Places among `module.functions`. Each is the one that has the most in common with the few
/// kilobytes before it.
std::vector<size_t> order_by_likeness(const Module& module);

/// `module` with names for its functions that sort in `order`, and no other names. wasm-opt can
/// then move the functions, and mend each use of their indexes.
Module named_in_order(Module module, const std::vector<size_t>& order);

}  // namespace optswarm::wasm
