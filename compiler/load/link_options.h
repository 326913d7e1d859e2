// What a link's options for link-time optimisation mean for our own build of its module.
#pragma once

#include "project/linker_call.h"
#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Has the passes and the code generator run as the linker runs them. Throws a usage Error for an
/// option that cannot be followed, which names what the user has typed in `source`.
void follow_link_options(const LinkerCall& call, const pb::Source& source,
                         pb::LoadedProgram& loaded);

/// Whether link-time optimisation writes files of its own, such as remarks.
bool has_by_products(const LinkerCall& call);

}  // namespace optswarm
