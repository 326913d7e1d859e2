#pragma once

#include <functional>

#include "proto/cluster.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// Judge::verify in a process that has done nothing else.
using Verify = std::function<pb::Verdict(const pb::Finalist&)>;

/// Does a lease's Decide: gives the first finalist that beats the bar and passes every check, with
/// the reasons against those before it. One that fails by a single choice is tried without that.
pb::Verdict choose_winner(const pb::Lease& lease, const Verify& verify);

}  // namespace optswarm
