#pragma once

#include "actors/client.h"

namespace optswarm {

/// A job's status. It waits out a full disk on a `remote` coordinator, whose job goes on and is
/// saved once there is room.
pb::JobStatus status_of(Client& client, const std::string& id, bool remote);

/// Waits for the job's end, and shows its progress. A stop signal cancels it, which checks and
/// keeps the best so far.
void watch(Client& client, const std::string& id, Millis every, bool remote);

}  // namespace optswarm
