#pragma once

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Makes one program of all the bitcode that Source.link_command links, with what the linker has
/// found to be visible, and with what the script places fenced. The link's files are packed with
/// it, so that any worker can link. Program.compiler_build has the stock link's file and map.
/// Throws a usage Error.
///
/// The launcher gives its `recipe`. The stock link's file then has its by-products; and if the
/// inputs are those that the recipe was audited on, and Source.without_baseline is set, the stock
/// link does not run.
pb::LoadedProgram load_link(const pb::Source& source, const pb::Recipe* recipe = nullptr);

}  // namespace optswarm
