optswarm_library(lab LLVM ir
  SOURCES lab_checks.cc llvm_lab.cc
  USES optswarm::emit)
