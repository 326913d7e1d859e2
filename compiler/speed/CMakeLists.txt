optswarm_library(speed LLVM ir
  SOURCES profiling.cc speed_choices.cc
  USES optswarm::load)
