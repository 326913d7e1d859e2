optswarm_library(machine
  SOURCES arguments.cc atomic_loops.cc block_order.cc conventions.cc function_order.cc
    instructions.cc late_passes.cc liveness.cc names.cc outliner.cc packing.cc prologues.cc
    register_costs.cc registers.cc reserved.cc shared_frames.cc stubs.cc units.cc
  USES optswarm::planners)
optswarm_use_llvm(optswarm_machine)
# These are searches of their own.
optswarm_optimize(block_order.cc function_order.cc registers.cc)
