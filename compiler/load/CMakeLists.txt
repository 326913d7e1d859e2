optswarm_library(load LLVM ir
  SOURCES clang.cc clang_library.cc gcc_front_end.cc gcc_loader.cc generators.cc link_call.cc
          link_loader.cc link_options.cc loader.cc user_flags.cc
  USES optswarm::gcc)
target_link_libraries(optswarm_load PRIVATE ${CLANG_LIBRARY})
