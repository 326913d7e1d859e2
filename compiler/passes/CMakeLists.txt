optswarm_library(passes LLVM ir
  SOURCES nudges.cc pass_runner.cc pass_table.cc profile.cc run_loops.cc tables.cc touches.cc
  USES optswarm::guards)
