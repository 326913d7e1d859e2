# The commands that work with any backend.
optswarm_library(cli
  SOURCES actions.cc boards.cc command_line.cc coordinator.cc flags.cc jobs.cc keygen.cc manual.cc progress.cc
          memory.cc search.cc serve.cc shared_flags.cc summary.cc watch.cc worker.cc
  USES optswarm::client optswarm::rules)
target_link_libraries(optswarm_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(optswarm apply.cc build.cc cc.cc compare.cc demo.cc findings.cc locate.cc main.cc
  recipe_audit.cc replay.cc stack.cc status.cc validate.cc validate_episodes.cc validate_folder.cc)
target_precompile_headers(optswarm REUSE_FROM common_headers)
optswarm_embed(optswarm kSampleProgram ${PROJECT_SOURCE_DIR}/examples/lzpack.c)
target_link_libraries(optswarm PRIVATE
  optswarm_allocator optswarm::cli optswarm::launcher optswarm::llvm nlohmann_json::nlohmann_json)
foreach(kind man bash zsh)
  add_custom_command(TARGET optswarm POST_BUILD COMMAND optswarm manual ${kind} > manual.${kind}
    BYPRODUCTS manual.${kind})
endforeach()
