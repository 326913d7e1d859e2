optswarm_library(check_wasm
  SOURCES instructions.cc module.cc proof.cc
  USES optswarm::system)
