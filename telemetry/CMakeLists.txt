optswarm_library(telemetry
  SOURCES coordinator_metrics.cc endpoint.cc log.cc registry.cc worker_metrics.cc
  USES optswarm::proto prometheus-cpp::core)
target_link_libraries(optswarm_telemetry PRIVATE
  civetweb::civetweb-cpp spdlog::spdlog nlohmann_json::nlohmann_json)
