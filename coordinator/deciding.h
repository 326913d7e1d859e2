#pragma once

#include <optional>

#include "proto/cluster.pb.h"
#include "proto/store.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// A search's last stage. Its one task checks the record's finalists, and picks the winner.
struct Deciding {
  /// Of the finalist that was built, if it has been checked too. It is not stored.
  std::optional<pb::Verdict> known_verdict{};

  /// Writes the task into `lease`, which has its options. A winner must score below `bar`.
  void describe(const pb::SearchRecord& record, int64_t bar, pb::Lease& lease) const {
    pb::Decide& task = *lease.mutable_decide();
    *task.mutable_finalists() = record.finalists();
    for (pb::Finalist& finalist : *task.mutable_finalists()) {
      if (known_verdict && !finalist.bitcode_digest().empty())
        *finalist.mutable_verdict() = *known_verdict;
    }
    task.set_bar(bar);
    lease.set_quiet(!lease.options().run().empty());
  }
};

}  // namespace optswarm
