optswarm_library(wasm
  SOURCES likeness.cc outliner.cc recursion.cc stretch.cc
  USES optswarm::check_wasm)
optswarm_optimize(outliner.cc stretch.cc)
