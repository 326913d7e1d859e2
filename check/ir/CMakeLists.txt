optswarm_library(check_ir LLVM ir
  SOURCES accesses.cc arithmetic.cc boundary.cc calls.cc code.cc compare.cc explorer.cc format.cc
          inputs.cc intrinsics.cc layout.cc library.cc machine.cc memory.cc outside.cc pairing.cc
          recording.cc solver.cc tape.cc trial.cc witnesses.cc world.cc
  USES optswarm::proto)
# An interpreter's time goes to its own code.
get_target_property(sources optswarm_check_ir SOURCES)
optswarm_optimize(${sources})
