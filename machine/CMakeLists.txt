add_subdirectory(arch)
optswarm_library(machine LLVM machine
  SOURCES arguments.cc atomic_loops.cc block_order.cc conventions.cc function_order.cc
          debug_directives.cc debug_info.cc late_passes.cc literals.cc names.cc near_jumps.cc
          outliner.cc packing.cc prologues.cc registers.cc reserved.cc stubs.cc units.cc
  USES optswarm::architectures optswarm::planners)
# These are searches of their own.
optswarm_optimize(block_order.cc function_order.cc registers.cc)
