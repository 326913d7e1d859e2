# find_package(optswarm) gives optswarm::session, for a backend, and optswarm::cli, for its program.
include(CMakeFindDependencyMacro)
foreach(package Threads Protobuf SQLite3 OpenSSL fmt spdlog CLI11 nlohmann_json prometheus-cpp
        civetweb)
  find_dependency(${package})
endforeach()
include(${CMAKE_CURRENT_LIST_DIR}/optswarm-targets.cmake)
