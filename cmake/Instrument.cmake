# Builds that check themselves: the presets asan, tsan and coverage. They need clang.
set(OPTSWARM_INSTRUMENT "" CACHE STRING "asan, tsan, coverage, or nothing")
if(NOT OPTSWARM_INSTRUMENT)
  return()
endif()

set(asan_flags -O1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
set(tsan_flags -fsanitize=thread)
# Counters live in a mapped file, so that a process that is killed still counts.
set(coverage_flags -fprofile-instr-generate -fcoverage-mapping -fprofile-update=atomic
  -fprofile-continuous)
if(NOT DEFINED ${OPTSWARM_INSTRUMENT}_flags)
  message(FATAL_ERROR "OPTSWARM_INSTRUMENT is ${OPTSWARM_INSTRUMENT}, not asan, tsan or coverage")
endif()
set(CMAKE_CXX_FLAGS_DEBUG "-gline-tables-only")
add_compile_definitions(OPTSWARM_INSTRUMENTED _GLIBCXX_ASSERTIONS)
# GCC 12's stable_sort calls a function that its own library deprecates.
add_compile_options(${${OPTSWARM_INSTRUMENT}_flags} -Wno-deprecated-declarations
  -fno-omit-frame-pointer)
add_link_options(${${OPTSWARM_INSTRUMENT}_flags} -fuse-ld=lld)
