#include "cli/command_line.h"
#include "compiler/llvm_backend.h"
#include "system/signals.h"

namespace {

// Before the constructors of LLVM's library, which take most of the time until main.
[[gnu::used,
  gnu::section(".preinit_array")]] void (*const kFirstOfAll)() = optswarm::hold_stop_signals;

}  // namespace

int main(int argc, char** argv) {
  using namespace optswarm;
  return run_command_line(
      argc, argv, llvm_backend(),
      {apply_command(), validate_command(), compare_command(), cc_command(), build_command(),
       status_command(), stack_command(), locate_command(), demo_command()});
}
