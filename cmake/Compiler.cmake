# Language, warnings and the shape of a library.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# The time goes to LLVM's own library, so more than -O1 would only slow the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

add_compile_options(-Wall -Wextra -Wshadow -Werror -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
# Planning weighs gains in floating point, and must agree from one machine to the next.
add_compile_options(-ffp-contract=off)

# optswarm_library(NAME [LLVM ir|machine] SOURCES file... USES target...) makes optswarm::NAME of the
# current folder. A folder can include only what it USES, or what those use. With LLVM it sees
# LLVM's headers, and has the commonest of that kind precompiled.
function(optswarm_library name)
  cmake_parse_arguments(ARG "" LLVM "SOURCES;USES" ${ARGN})
  add_library(optswarm_${name} STATIC ${ARG_SOURCES})
  add_library(optswarm::${name} ALIAS optswarm_${name})
  set_target_properties(optswarm_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(optswarm_${name} PUBLIC ${ARG_USES})
  target_compile_features(optswarm_${name} PUBLIC cxx_std_20)
  target_include_directories(optswarm_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/optswarm>)
  if(ARG_LLVM)
    optswarm_use_llvm(optswarm_${name})
    target_precompile_headers(optswarm_${name} REUSE_FROM ${ARG_LLVM}_headers)
  else()
    target_precompile_headers(optswarm_${name} REUSE_FROM common_headers)
  endif()
  optswarm_check_layers(optswarm_${name} "${ARG_SOURCES}" "${ARG_USES}")
endfunction()

# optswarm_optimize(FILE...) is for the files whose own code takes the time.
function(optswarm_optimize)
  if(CMAKE_BUILD_TYPE STREQUAL Release)
    # GCC 12 crashes on headers that were precompiled at another level.
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
  endif()
endfunction()

# Has the build of a library fail if one of its files includes a header of a folder that it may not.
function(optswarm_check_layers target sources uses)
  file(RELATIVE_PATH folders ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  list(FILTER uses INCLUDE REGEX "^optswarm::")
  foreach(used IN LISTS uses)
    get_target_property(more ${used} OPTSWARM_FOLDERS)
    list(APPEND folders ${more})
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set_target_properties(${target} PROPERTIES OPTSWARM_FOLDERS "${folders}")
  list(FILTER sources EXCLUDE REGEX "^/")
  set(headers ${sources})
  list(TRANSFORM headers REPLACE "\\.cc$" ".h")
  add_custom_command(TARGET ${target} PRE_LINK VERBATIM WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${sources};${headers}" "-DFOLDERS=${folders}"
            -P ${PROJECT_SOURCE_DIR}/cmake/Layers.cmake)
endfunction()

# optswarm_embed(TARGET VARIABLE FILE) compiles FILE's text in, as `optswarm::VARIABLE`.
function(optswarm_embed target variable file)
  file(READ ${file} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(CONFIGURE OUTPUT ${variable}.cc @ONLY CONTENT [[
#include <string_view>
namespace optswarm {
extern const std::string_view @variable@ = R"embedded(@text@)embedded";
}
]])
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${variable}.cc)
endfunction()

# optswarm_preload(PART) makes PART.cc a library for other programs to load. No sanitizer's run time
# is in those, so it takes none of the build's options.
function(optswarm_preload part)
  add_library(preload_${part} MODULE ${part}.cc)
  set_target_properties(preload_${part} PROPERTIES LINK_OPTIONS "-s;-Wl,--as-needed"
    COMPILE_OPTIONS "-Wall;-Wextra;-Wshadow;-Werror;-fno-exceptions" CXX_VISIBILITY_PRESET hidden
    SKIP_BUILD_RPATH ON)
  target_include_directories(preload_${part} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(preload_${part} PRIVATE ${CMAKE_DL_LIBS})
endfunction()

# optswarm_embed_preloads(TARGET FILE PART...) lets FILE carry them: see embedded.h.
function(optswarm_embed_preloads target file)
  foreach(part IN LISTS ARGN)
    add_dependencies(${target} preload_${part})
    list(APPEND libraries ${CMAKE_CURRENT_BINARY_DIR}/libpreload_${part}.so)
  endforeach()
  set_source_files_properties(${file} PROPERTIES OBJECT_DEPENDS "${libraries}"
    COMPILE_DEFINITIONS "OPTSWARM_PRELOADS=\"${CMAKE_CURRENT_BINARY_DIR}\"")
endfunction()
