#pragma once

// The LLVM backend. This header needs none of LLVM's.

#include <string>
#include <string_view>

#include "worker/session/backend.h"

namespace optswarm {

BackendInfo llvm_backend();

/// The major version of the linked LLVM.
int llvm_major();

/// The path of the clang that belongs to it.
std::string matching_clang();

/// Bitcode as text. For optswarm's own output; users' files are read in a sandbox.
std::string disassemble(std::string_view bitcode);

}  // namespace optswarm
