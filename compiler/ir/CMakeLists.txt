optswarm_library(ir LLVM ir
  SOURCES extract.cc features.cc ir_hash.cc llvm_options.cc machines.cc modules.cc
  USES optswarm::proto)
# These run after every pass.
optswarm_optimize(features.cc ir_hash.cc modules.cc)
