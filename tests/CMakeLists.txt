include(GoogleTest)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cc)
add_executable(unit_tests main.cc ${unit_tests})
target_link_libraries(unit_tests PRIVATE optswarm::cli optswarm::llvm GTest::gmock)
optswarm_use_llvm(unit_tests)
target_compile_definitions(unit_tests PRIVATE OPTSWARM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)
target_precompile_headers(unit_tests PRIVATE ${common_headers} <gmock/gmock.h>)
if(NOT OPTSWARM_INSTRUMENT)
  target_compile_options(unit_tests PRIVATE -O0)
endif()

add_executable(leaking_backend leaking_backend.cc)
target_link_libraries(leaking_backend PRIVATE optswarm::cli)

add_subdirectory(fuzz)

add_test(NAME Layers.RefuseAnIncludeOfAHigherFolder WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND ${CMAKE_COMMAND} -DFILES=coordinator/scheduler.h -DFOLDERS=search -P cmake/Layers.cmake)
set_tests_properties(Layers.RefuseAnIncludeOfAHigherFolder PROPERTIES
  PASS_REGULAR_EXPRESSION "job_table.h\"[ \n]+goes[ \n]+against")
