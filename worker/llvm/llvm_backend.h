#pragma once

// The LLVM backend. This header needs none of LLVM's.

#include <string>
#include <string_view>
#include <vector>

#include "worker/session/backend.h"

namespace optswarm {

BackendInfo llvm_backend();

/// The major version of the linked LLVM.
int llvm_major();

/// The path of the clang that belongs to it.
std::string matching_clang();

/// Whether a recipe's flag is a search's choice, not one that compiler flags imply.
bool is_searched_flag(const std::string& flag);

/// Bitcode as text. For optswarm's own output; users' files are read in a sandbox.
std::string disassemble(std::string_view bitcode);

/// The `size` objective of an object for `target`.
int64_t object_score(std::string_view object, const std::string& target);

}  // namespace optswarm
