#include "cli/watch.h"

#include <thread>

#include "cli/progress.h"
#include "coordinator/scheduler.h"
#include "system/signals.h"
#include "telemetry/log.h"

namespace optswarm {

pb::JobStatus status_of(Client& client, const std::string& id, bool remote) {
  for (bool warned = false;; warned = true) {
    try {
      return client.job(id, false);
    } catch (const Error& error) {
      if (!remote || !std::string_view(error.what()).starts_with(kCannotSave)) throw;
      if (!warned)
        log::warning("{}\n  that is the coordinator's disk, not this machine's; waiting for it",
                     error.what());
      if (wait_for_stop(500ms)) throw;
    }
  }
}

void watch(Client& client, const std::string& id, Millis every, bool remote) {
  Progress progress;
  bool cancelled = false;
  for (pb::JobStatus job = status_of(client, id, remote); job.state() == "running";
       job = status_of(client, id, remote)) {
    progress.show(job);
    if (cancelled) {
      std::this_thread::sleep_for(every);
    } else if (wait_for_stop(every + Millis(job.program_count() / 10))) {
      log::warning("interrupted: checking the best so far; a second signal stops at once");
      pb::Request request;
      request.set_cancel(id);
      client.ask(request);
      cancelled = true;
    }
  }
}

}  // namespace optswarm
