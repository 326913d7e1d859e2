// The behaviour check, on bitcode.
#pragma once

#include <optional>
#include <string_view>

#include "proto/program.pb.h"
#include "worker/session/monitor.h"

namespace optswarm {

/// Without a time, it does a fixed amount of work. Throws a usage Error unless the two are for one
/// target.
pb::Comparison compare_bitcode(std::string_view first, std::string_view second,
                               std::optional<Millis> time, Monitor& monitor);

}  // namespace optswarm
