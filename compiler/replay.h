// What the launcher needs of the compiler. This header needs none of LLVM's.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Carries a recipe out in this process, for the launcher. A unit's object may be left out; a link
/// has its map file and the like as by-products. Throws Error.
pb::Build rebuild(const pb::Program& program, const pb::Recipe& recipe);

/// Gives a linked build the map file, and the like, that the link asks for.
void add_reports(const pb::Link& link, const pb::Recipe& recipe, pb::Build& build);

struct Relinked {
  pb::Build build;
  /// The stock link's file, unless the build is the very one that a search has audited.
  std::optional<pb::LinkedFile> stock;
};

/// Loads a link, and carries its recipe out under the audit. Throws Error.
Relinked relink(pb::Source source, const pb::Recipe& recipe);

/// The lines that -fstack-usage would write for a build.
std::string stack_usage(const pb::Build& build);
/// The same for every function of a linked file. Throws Error if its code cannot be read.
std::string linked_stack_usage(std::string_view content, const std::string& name);

/// The `size` objective of a linked file.
int64_t linked_score(std::string content);

/// The `size` objective of an object for `target`.
int64_t object_score(std::string_view object, const std::string& target);

}  // namespace optswarm
