# Only this folder, its tests and the benchmarks' baselines see LLVM's headers.
add_library(llvm_headers INTERFACE)
target_include_directories(llvm_headers SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(llvm_headers INTERFACE LLVM)
# Some of its classes have other members with assertions, so this must be as its library has it.
if(NOT LLVM_ENABLE_ASSERTIONS)
  target_compile_definitions(llvm_headers INTERFACE NDEBUG)
endif()

optswarm_library(llvm
  SOURCES action_space.cc back_end_options.cc catalog.cc choices.cc clang.cc clang_library.cc
          codegen.cc comparing.cc conventions.cc earlier.cc extract.cc features.cc fences.cc
          function_choices.cc generators.cc guards.cc ir_hash.cc kept.cc lab_checks.cc
          legacy_flags.cc link_audit.cc link_loader.cc link_merging.cc link_options.cc
          link_packing.cc linker.cc linker_behind.cc llvm_backend.cc llvm_lab.cc llvm_options.cc
          llvm_session.cc loader.cc modules.cc move_model.cc nudges.cc object_size.cc
          observations.cc pass_runner.cc pass_table.cc placement.cc placement_probe.cc
          plain_object.cc profile.cc profiling.cc program_graph.cc promises.cc recipe_build.cc
          run_loops.cc session_choices.cc shipping.cc speed_build.cc speed_choices.cc
          stack_limits.cc stock_outliner.cc targets.cc toolchain.cc tweaks.cc user_flags.cc
  USES optswarm::audit optswarm::check optswarm::machine optswarm::preload
       optswarm::project optswarm::session)
target_link_libraries(optswarm_llvm PRIVATE llvm_headers ${CLANG_LIBRARY} nlohmann_json::nlohmann_json)
optswarm_embed(optswarm_llvm kLearned learned.txt)
# These run after every pass.
optswarm_optimize(features.cc ir_hash.cc modules.cc move_model.cc observations.cc)
