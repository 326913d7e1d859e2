#pragma once

#include "system/units.h"

namespace optswarm {

/// Makes the first SIGINT or SIGTERM a request to stop, and the second the end of the process.
/// Ignores SIGPIPE and SIGXFSZ, so that a write fails with its cause.
void handle_stop_signals();

/// Makes them wait until handle_stop_signals.
void hold_stop_signals();

/// The signal that asked to stop, or 0.
int stop_signal();

/// Sleeps for `duration`, or until a stop is asked for; returns whether one is.
bool wait_for_stop(Millis duration);

/// Lets SIGINT and SIGTERM end the process, for commands with nothing to save.
void die_on_stop_signals();

/// As PID 1, forks and stays behind to pass signals on and reap orphans; only the child returns.
/// Call it while there is one thread.
void serve_as_init();

}  // namespace optswarm
