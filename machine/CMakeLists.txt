add_subdirectory(arch)
optswarm_library(machine LLVM machine
  SOURCES arguments.cc atomic_loops.cc block_order.cc conventions.cc function_order.cc
          debug_directives.cc debug_info.cc joining.cc late_passes.cc likeness.cc literals.cc
          live_registers.cc names.cc near_jumps.cc outliner.cc packing.cc prologues.cc
          registers.cc reserved.cc rewriting.cc runs.cc stubs.cc units.cc windows.cc
  USES optswarm::architectures optswarm::planners optswarm::rules)
# These are searches of their own.
optswarm_optimize(block_order.cc function_order.cc likeness.cc live_registers.cc registers.cc runs.cc)
