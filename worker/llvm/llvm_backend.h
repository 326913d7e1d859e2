#pragma once

// The LLVM backend. This header needs none of LLVM's.

#include <optional>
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

/// Carries a recipe out in this process, for the launcher. A unit's object may be left out; a link
/// has its map file and the like as by-products. Throws Error.
pb::Build rebuild(const pb::Program& program, const pb::Recipe& recipe);

struct Relinked {
  pb::Build build;
  /// The stock link's file, unless the build is the very one that a search has audited.
  std::optional<pb::LinkedFile> stock;
};

/// Loads a link, and carries its recipe out under the audit. Throws Error.
Relinked relink(pb::Source source, const pb::Recipe& recipe);

/// The lines that -fstack-usage would write for a build.
std::string stack_usage(const pb::Build& build);

/// The `size` objective of a linked file.
int64_t linked_score(std::string content);

/// Bitcode as text. For optswarm's own output; users' files are read in a sandbox.
std::string disassemble(std::string_view bitcode);

/// The `size` objective of an object for `target`.
int64_t object_score(std::string_view object, const std::string& target);

}  // namespace optswarm
