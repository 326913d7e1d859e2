optswarm_library(audit
  SOURCES audit.cc compiled.cc facts.cc layout.cc link_map.cc
  USES optswarm::system)
optswarm_use_llvm(optswarm_audit)
