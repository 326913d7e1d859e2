// Where scratch files go, and how they go away however their process ends.
//
// Each TempFolder is locked while its process lives. A process that a signal ends removes its own,
// and those of one that was killed outright are removed by the next that finds them unlocked. A
// child that may crash gets a TempFolder of its parent's as its TMPDIR.
#pragma once

#include "system/files.h"

namespace optswarm {

/// TMPDIR, or /tmp.
fs::path temp_root();

/// The folder to name in a message: TMPDIR as the user set it.
fs::path users_temp_root();

/// Makes `folder`, which the parent will remove, the TMPDIR of this process and its commands. Call
/// it while there is one thread.
void adopt_scratch(const fs::path& folder);
bool has_adopted_scratch();

/// Whether `path` is in a TempFolder, or in the adopted folder.
bool is_scratch(const fs::path& path);

/// What TempFolder does. The first throws Trouble.
fs::path make_scratch_folder();
void remove_scratch_folder(const fs::path& folder);

/// Removes what killed processes of this user and this host have left in TMPDIR.
void sweep_scratch();

/// Removes the folders of this process, which must end at once. A signal handler may call it.
void abandon_scratch();

}  // namespace optswarm
