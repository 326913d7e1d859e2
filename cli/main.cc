#include "cli/command_line.h"
#include "worker/llvm/llvm_backend.h"

int main(int argc, char** argv) {
  using namespace optswarm;
  return run_command_line(argc, argv, llvm_backend(),
                          {apply_command(), validate_command(), cc_command(), demo_command()});
}
