# Builds against an installed optswarm: cmake -S examples/backend -B build-rpn
cmake_minimum_required(VERSION 3.25)
project(rpn LANGUAGES C CXX)
if(NOT TARGET optswarm::cli)
  find_package(optswarm REQUIRED)
endif()
add_executable(rpn rpn.cc)
target_link_libraries(rpn PRIVATE optswarm::cli)
