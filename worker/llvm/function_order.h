#pragma once

#include <llvm/IR/Module.h>

namespace optswarm {

/// The name of order_functions as a module pass. It is optswarm's own.
inline constexpr llvm::StringLiteral kOrderFunctions = "optswarm-order-functions";

/// Moves callers next to their callees, so that a linker can shorten more calls. Functions in
/// named sections keep their order.
void order_functions(llvm::Module& module);

}  // namespace optswarm
