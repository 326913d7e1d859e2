#include <gtest/gtest.h>

#include "system/signals.h"
#include "tests/counter_backend.h"
#include "worker/host/host.h"

int main(int argc, char** argv) {
  // The sandboxes of these tests are this same program.
  if (argc == 2 && std::string_view(argv[1]) == "sandbox") {
    optswarm::handle_stop_signals();
    return optswarm::sandbox_main(optswarm::counter_backend());
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
