optswarm_library(emit LLVM ir
  SOURCES back_end_options.cc codegen.cc guards.cc object_size.cc recipe_build.cc speed_build.cc
          toolchain.cc
  USES optswarm::checks)
