optswarm_library(guards LLVM ir
  SOURCES ask_for.cc fences.cc handlers.cc kept.cc placement.cc promises.cc shield.cc stack_limits.cc
          stock_outliner.cc wrapping.cc
  USES optswarm::audit optswarm::ir optswarm::machine optswarm::preload)
