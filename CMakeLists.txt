cmake_minimum_required(VERSION 3.25)
project(optswarm VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Searches for LLVM pass pipelines that beat -Oz and -O3")

set(OPTSWARM_LLVM 22 CACHE STRING "The major version of LLVM to build against")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Instrument.cmake)
include(cmake/CommonHeaders.cmake)

foreach(folder system proto telemetry search project coordinator worker/session check rules
        machine compiler worker/episodes worker/sandbox worker/host actors launcher client cli)
  add_subdirectory(${folder})
endforeach()

add_subdirectory(bench EXCLUDE_FROM_ALL)
find_package(GTest QUIET)
if(TARGET GTest::gmock)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples/backend)
endif()
include(cmake/Install.cmake)
