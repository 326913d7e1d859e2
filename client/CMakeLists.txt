optswarm_library(client
  SOURCES checks.cc csv.cc data_set.cc earlier.cc hot_code.cc inputs.cc load_cache.cc loading.cc
          occupants.cc regions.cc report.cc results.cc sections.cc stack_report.cc treemap.cc
  USES optswarm::actors optswarm::project)
target_link_libraries(optswarm_client PRIVATE ${CSV_LIBRARY} nlohmann_json::nlohmann_json)
