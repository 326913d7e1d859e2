optswarm_library(checks LLVM ir
  SOURCES comparing.cc link_audit.cc
  USES optswarm::check_ir optswarm::link)
