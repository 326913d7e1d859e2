// Says where the symbols of a link come from. This header needs none of LLVM's.
#pragma once

#include <map>
#include <string>

#include "proto/program.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// BackendInfo::source_files: by symbol, "FILE" or "ARCHIVE(FILE)", without folders. The file is
/// the source of bitcode, and otherwise the object. A C++ symbol may be spelled out, as a map has
/// it.
std::map<std::string, std::string> source_files_of(const pb::Program& program);

}  // namespace optswarm
