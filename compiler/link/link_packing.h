// The files of a link, on their way between a LinkFolder and a message.
#pragma once

#include "compiler/link/preload/link_folder.h"
#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// The folder of a LinkFolder that has the unpacked contents.
inline constexpr const char* kContents = "contents";

/// Gives `link` all that a run in `directory` has read or found. Throws a usage Error if that is
/// more than the limit.
void pack(const LinkerRun& run, const LinkFolder& folder, const fs::path& directory,
          pb::Link& link);

void unpack(const pb::Link& link, const LinkFolder& folder);

/// The contents of Link.objects.
std::vector<std::string_view> stock_objects(const pb::Link& link);

/// The file that the user's own command links.
pb::LinkedFile users_file(const pb::Program& program);

/// Throws a usage Error if it is larger than the limit.
std::string read_output(const fs::path& file);

/// Adds what the run has written besides its output.
void take_by_products(const pb::Link& link, const LinkFolder& folder, const LinkerRun& run,
                      pb::LinkedFile& file);

}  // namespace optswarm
