#pragma once

#include <llvm/Config/llvm-config.h>

#include "worker/session/backend.h"

namespace optswarm {

inline constexpr const char* kCompiler = "LLVM " LLVM_VERSION_STRING;

/// The LLVM backend's hold on one program. `monitor` outlives it.
std::unique_ptr<Environment> open_llvm(Subject subject, Monitor& monitor);

}  // namespace optswarm
