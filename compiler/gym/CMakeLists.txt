optswarm_library(gym LLVM ir
  SOURCES legacy_flags.cc llvm_session.cc observations.cc program_graph.cc session_choices.cc
  USES optswarm::lab)
target_link_libraries(optswarm_gym PRIVATE nlohmann_json::nlohmann_json)
# It runs after every step.
optswarm_optimize(observations.cc)
