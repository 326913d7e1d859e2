# Two libraries for the user's linker, and the code that runs a linker with them. They travel inside
# the program. No sanitizer's run time is in a linker, so they take none of the build's options.
foreach(part files lto)
  add_library(preload_${part} MODULE ${part}.cc)
  set_target_properties(preload_${part} PROPERTIES LINK_OPTIONS "-s;-Wl,--as-needed"
    COMPILE_OPTIONS "-Wall;-Wextra;-Wshadow;-Werror;-fno-exceptions" CXX_VISIBILITY_PRESET hidden
    SKIP_BUILD_RPATH ON)
  target_include_directories(preload_${part} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(preload_${part} PRIVATE ${CMAKE_DL_LIBS})
  list(APPEND libraries ${CMAKE_CURRENT_BINARY_DIR}/libpreload_${part}.so)
endforeach()
optswarm_use_llvm(preload_lto)

optswarm_library(preload SOURCES link_folder.cc USES optswarm::system)
add_dependencies(optswarm_preload preload_files preload_lto)
set_source_files_properties(link_folder.cc PROPERTIES OBJECT_DEPENDS "${libraries}"
  COMPILE_DEFINITIONS "OPTSWARM_PRELOADS=\"${CMAKE_CURRENT_BINARY_DIR}\"")
