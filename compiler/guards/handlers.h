// Interrupt handlers have deadlines, so neither they nor what they call may get slower.
#pragma once

#include <llvm/IR/Module.h>

#include <map>
#include <string>

namespace optswarm {

/// Marks the functions that have the attribute `interrupt` or `signal`; and without an operating
/// system, those that a vector table lists or that are named as handlers are. One that never
/// returns or that leads to `main` is a fault's or the reset's, and is left out.
void mark_handlers(llvm::Module& module);

/// The marked functions and all that they call directly, each with the reason to keep it. A call
/// that does not return is past any deadline, and is not followed.
std::map<std::string, std::string> handlers_and_callees(const llvm::Module& module);

}  // namespace optswarm
