optswarm_library(launcher
  SOURCES attempt.cc dependencies.cc gcc.cc launch.cc link.cc recipes.cc unit.cc wrapping.cc
  USES optswarm::llvm optswarm::project optswarm::telemetry)
target_link_libraries(optswarm_launcher PRIVATE nlohmann_json::nlohmann_json)

optswarm_preload(hook)
optswarm_embed_preloads(optswarm_launcher wrapping.cc hook)
