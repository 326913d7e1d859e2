optswarm_library(launcher
  SOURCES attempt.cc dependencies.cc launch.cc link.cc recipes.cc unit.cc
  USES optswarm::llvm optswarm::project optswarm::telemetry)
target_link_libraries(optswarm_launcher PRIVATE nlohmann_json::nlohmann_json)
