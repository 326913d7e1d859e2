optswarm_library(check
  SOURCES arithmetic.cc calls.cc code.cc compare.cc explorer.cc format.cc intrinsics.cc layout.cc
    library.cc machine.cc memory.cc outside.cc world.cc
  USES optswarm::proto)
optswarm_use_llvm(optswarm_check)
# An interpreter's time goes to its own code.
get_target_property(sources optswarm_check SOURCES)
optswarm_optimize(${sources})
