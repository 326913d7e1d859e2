optswarm_library(load LLVM ir
  SOURCES clang.cc clang_library.cc generators.cc link_loader.cc link_options.cc loader.cc
          user_flags.cc
  USES optswarm::emit)
target_link_libraries(optswarm_load PRIVATE ${CLANG_LIBRARY})
