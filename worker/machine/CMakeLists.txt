optswarm_library(machine
  SOURCES arguments.cc block_order.cc conventions.cc function_order.cc instructions.cc
    late_passes.cc liveness.cc outliner.cc packing.cc register_costs.cc registers.cc
    shared_frames.cc stubs.cc units.cc
  USES optswarm::planners)
optswarm_use_llvm(optswarm_machine)
# These are searches of their own.
optswarm_optimize(block_order.cc function_order.cc registers.cc)
