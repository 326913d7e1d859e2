// A link with no recipe: the presets that a search starts from, and nothing more.
#pragma once

#include "compiler/replay.h"

namespace optswarm {

/// Loads a link, and builds it under the guards, the proof and the audit. Throws Error.
Relinked link_by_presets(const pb::Source& source);

}  // namespace optswarm
