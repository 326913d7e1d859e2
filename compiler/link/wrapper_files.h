// A wrapper such as flip-link writes a linker script into a scratch folder, links with it, and
// removes it. The search needs it for longer.
#pragma once

#include <map>
#include <string>

#include "compiler/link/preload/link_folder.h"

namespace optswarm {

/// The content of files, by the path with which a linker asks for them.
using WrapperFiles = std::map<std::string, std::string>;

/// The files that `linker` read while `watching` watched, and that are gone, or that it would not
/// find from `directory`. `scratch` was the wrapper's TMPDIR; what lay there gets a name that is
/// the same on each run, in the arguments of `linker` too.
WrapperFiles keep_wrapper_files(const LinkerRun& watched, const LinkFolder& watching,
                                const fs::path& scratch, const fs::path& directory,
                                Command& linker);

/// Has linkers that run in `folder` find them.
void provide(const WrapperFiles& files, const LinkFolder& folder);

}  // namespace optswarm
