include(GoogleTest)

add_executable(unit_tests main.cc
  cli/cli_test.cc
  client/checks_test.cc
  coordinator/closing_test.cc coordinator/faults_test.cc coordinator/scheduler_test.cc
  coordinator/session_router_test.cc coordinator/spread_test.cc coordinator/trouble_test.cc
  project/linker_call_test.cc
  proto/proto_test.cc
  search/function_planner_test.cc search/parts_test.cc search/speed_test.cc search/work_graph_test.cc
  system/scratch_test.cc system/system_test.cc
  worker/host/health_test.cc worker/audit/audit_test.cc worker/host/slot_test.cc
  worker/llvm/action_space_test.cc worker/llvm/backend_test.cc worker/llvm/ir_hash_test.cc
  worker/llvm/extract_test.cc worker/llvm/llvm_session_test.cc worker/llvm/object_size_test.cc
  worker/llvm/speed_build_test.cc
  worker/machine/names_test.cc
  worker/search/decision_test.cc worker/search/narrowing_test.cc worker/search/shortlist_test.cc
  worker/session/runtime_test.cc)
target_link_libraries(unit_tests PRIVATE optswarm::cli optswarm::llvm llvm_headers GTest::gmock)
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
