#include "tests/fuzz/cluster.h"

void optswarm::fuzz(std::string_view input) {
  ScriptedCluster(input, ScriptedCluster::Distorts::kRequests).run();
}
