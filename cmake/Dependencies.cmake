# Everything comes from the system; packages.txt names the Debian packages.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(civetweb REQUIRED)
find_package(mimalloc REQUIRED)
if(NOT OPTSWARM_LLVM STREQUAL "${OPTSWARM_LLVM_BEFORE}" AND DEFINED OPTSWARM_LLVM_BEFORE)
  unset(LLVM_DIR CACHE)
endif()
set(OPTSWARM_LLVM_BEFORE ${OPTSWARM_LLVM} CACHE INTERNAL "")
find_package(LLVM REQUIRED CONFIG HINTS /usr/lib/llvm-${OPTSWARM_LLVM})
if(NOT LLVM_VERSION_MAJOR EQUAL OPTSWARM_LLVM)
  unset(LLVM_DIR CACHE)
  message(FATAL_ERROR "OPTSWARM_LLVM is ${OPTSWARM_LLVM}, but what was found is LLVM "
    "${LLVM_PACKAGE_VERSION}; install llvm-${OPTSWARM_LLVM}-dev, or set LLVM_DIR")
endif()
find_library(LLVM_LIBRARY LLVM-${OPTSWARM_LLVM} LLVM PATHS ${LLVM_LIBRARY_DIR} NO_DEFAULT_PATH NO_CACHE REQUIRED)
find_library(CLANG_LIBRARY libclang-cpp.so.${LLVM_VERSION_MAJOR}.${LLVM_VERSION_MINOR} PATHS ${LLVM_LIBRARY_DIR}
  NO_DEFAULT_PATH NO_CACHE REQUIRED)

# optswarm_use_llvm(TARGET) lets a library's sources, but not its users, see LLVM's headers.
function(optswarm_use_llvm target)
  target_include_directories(${target} SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE ${LLVM_LIBRARY})
  # Some of its classes have other members with assertions, so this must be as its library has it.
  if(NOT LLVM_ENABLE_ASSERTIONS)
    target_compile_definitions(${target} PRIVATE NDEBUG)
  endif()
endfunction()

pkg_check_modules(ZeroMQ REQUIRED IMPORTED_TARGET libzmq)
find_library(Z3_LIBRARY z3 REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
foreach(part core io openssl)
  find_library(CAF_${part}_LIBRARY caf_${part} REQUIRED)
  list(APPEND CAF_LIBRARIES ${CAF_${part}_LIBRARY})
endforeach()

# LLVM's passes allocate all the time, and run faster on mimalloc. Sanitizers bring their own.
add_library(optswarm_allocator INTERFACE)
if(NOT OPTSWARM_INSTRUMENT MATCHES san)
  target_link_libraries(optswarm_allocator INTERFACE
    -Wl,--push-state,--no-as-needed mimalloc -Wl,--pop-state)
endif()
