optswarm_library(project
  SOURCES cargo.cc compiler_args.cc compilers.cc database.cc gcc_flags.cc gcc_query.cc
          gcc_translation.cc link_records.cc link_source.cc link_stamps.cc linker_call.cc options.cc
  USES optswarm::proto)
target_link_libraries(optswarm_project PRIVATE ${CLANG_LIBRARY} nlohmann_json::nlohmann_json)
optswarm_use_llvm(optswarm_project)
target_compile_definitions(optswarm_project PRIVATE OPTSWARM_LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}")
